package main

import (
	"bufio"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

//go:embed peer.ts
var peerSource []byte

func measureScan(b bench) {
	s := b.newScene(0)
	defer s.close()
	path, script := filepath.Join(s.Dir, "history.jsonl"), filepath.Join(s.Dir, "peer.mts")
	rows := must(writeHistory(path, historySize))
	var apis []string
	if b.peers != "" {
		apis = []string{"parseFile", "asStream"}
		check(os.WriteFile(script, peerSource, 0o600))
		check(os.Symlink(filepath.Join(string(b.peers), "node_modules"), filepath.Join(s.Dir, "node_modules")))
	}
	var all sheet[time.Duration]
	for range b.rounds {
		all.add("harness", s.scanTime(path, rows))
		for _, api := range apis {
			all.add(streamJSON+" `"+api+"`", timed(s.Command("node", script, api, path), fmt.Sprintf("found %d rows", rows)))
		}
	}
	show(ahead("`history scan` of 100 MB", 10, all[ours], all[ours+1:]...))

	check(writeGiantRow(path, 1<<30))
	peak := peakMemory(s.Command(s.Bin, "history", "scan", "--json", path), `"valid_json":true`, digest(path, 0, must(os.Stat(path)).Size()-1))
	show(under("peak memory, `history scan` of one 1 GiB row", 32*mib, series[size]{values: []size{peak}}))
}

// scanTime sends the verdicts to a file, so that no reader of a pipe takes a core.
func (s *scene) scanTime(path string, rows int) time.Duration {
	verdicts := must(os.Create(path + ".out"))
	defer verdicts.Close()
	cmd := s.Command(s.Bin, "history", "scan", "--json", path)
	cmd.Stdout = verdicts
	took := clock(func() { check(cmd.Run()) })

	must(verdicts.Seek(0, io.SeekStart))
	lines := bufio.NewScanner(verdicts)
	for next := int64(0); lines.Scan(); rows-- {
		var row struct {
			Start     int64  `json:"start"`
			End       int64  `json:"end"`
			SHA256    string `json:"sha256"`
			ValidJSON bool   `json:"valid_json"`
			Canonical bool   `json:"canonical"`
		}
		check(json.Unmarshal(lines.Bytes(), &row))
		require(row.Start == next && row.ValidJSON && row.Canonical && row.SHA256 == digest(path, row.Start, row.End), "wrong verdict: %s", lines.Bytes())
		next = row.End + 1
	}
	check(lines.Err())
	require(rows == 0, "the count of rows is off by %d", -rows)
	return took
}

func digest(path string, start, end int64) string {
	f, hash := must(os.Open(path)), sha256.New()
	defer f.Close()
	must(io.Copy(hash, io.NewSectionReader(f, start, end-start)))
	return hex.EncodeToString(hash.Sum(nil))
}
