package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/harness/harness/internal/modeltest/rig"
)

// peakMemory runs a command as timed does, and samples the summed PSS of its processes.
func peakMemory(cmd *exec.Cmd, parts ...string) (peak size) {
	process := rig.Launch(cmd)
	for pause := time.Duration(0); ; {
		select {
		case <-process.Done:
			printed(process.Wait(), parts...)
			require(peak > 0, "no sample of memory could be read from /proc")
			return peak
		case <-time.After(max(pause, 2*time.Millisecond)): // sampling takes half of a core at most
			pause = clock(func() { peak = max(peak, treePSS(strconv.Itoa(process.PID()), "")) })
		}
	}
}

// treePSS sums a process and its descendants. One that has just ended counts for nothing.
func treePSS(pid, parentSpan string) size {
	// Fields of /proc/PID/stat, counted from the one after the name.
	const flagsField, spanField, forkedNotExecuted = 6, 20, 0x40
	_, rest, _ := strings.CutLast(readProc("/proc/"+pid+"/stat"), ")")
	stat := strings.Fields(rest)
	if len(stat) <= spanField {
		return 0
	}
	var total size
	// Between vfork and exec a child would report all of its parent's memory again.
	if flags, _ := strconv.Atoi(stat[flagsField]); flags&forkedNotExecuted == 0 || stat[spanField] != parentSpan {
		_, rest, _ = strings.Cut(readProc("/proc/"+pid+"/smaps_rollup"), "\nPss:")
		if _, err := fmt.Sscan(rest, &total); err == nil {
			total *= kib
		}
	}
	for _, child := range children(pid) {
		total += treePSS(child, stat[spanField])
	}
	return total
}

// tree lists a process and its descendants.
func tree(pid string) []string {
	pids := []string{pid}
	for _, child := range children(pid) {
		pids = append(pids, tree(child)...)
	}
	return pids
}

func isSleep(pid string) bool { return readProc("/proc/"+pid+"/comm") == "sleep\n" }

// cpuTime sums the time that the living threads of some processes have run.
func cpuTime(pids []string) (total time.Duration) {
	for _, pid := range pids {
		for _, stat := range threadFiles(pid, "schedstat") {
			var ran time.Duration
			_, _ = fmt.Sscan(stat, &ran) // a thread that has gone counts for nothing
			total += ran
		}
	}
	return total
}

func children(pid string) (pids []string) {
	for _, list := range threadFiles(pid, "children") {
		pids = append(pids, strings.Fields(list)...)
	}
	return pids
}

// threadFiles reads one file of each of a process's threads.
func threadFiles(pid, name string) (texts []string) {
	threads, _ := os.ReadDir("/proc/" + pid + "/task")
	for _, thread := range threads {
		texts = append(texts, readProc(filepath.Join("/proc", pid, "task", thread.Name(), name)))
	}
	return texts
}

// readProc returns nothing for a process that has gone.
func readProc(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
