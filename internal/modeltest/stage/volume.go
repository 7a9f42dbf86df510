package stage

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
)

// Status is part of status.json.
type Status struct {
	Agent   string `json:"agent"`
	State   string `json:"state"`
	Settled bool   `json:"settled"`
	Inputs  int    `json:"inputs"`
	Turns   int    `json:"turns"`
}

// Result is part of results/N.json.
type Result struct {
	Agent   string `json:"agent"`
	Turn    int    `json:"turn"`
	Outcome string `json:"outcome"`
	Text    string `json:"text"`
}

// Folder returns the folder of the scenario's run.
func (s *Stage) Folder() string {
	if s.path == "" {
		if s.path = s.Path(); !filepath.IsAbs(s.path) {
			s.Failf("the run's folder is given as %q", s.path)
		}
	}
	return s.path
}

// Volume returns the path of a file in the agent volume, such as "a/status.json".
func (s *Stage) Volume(name string) string { return filepath.Join(s.Folder(), "agents", name) }

// View returns a file of the agent volume, or "" if there is none.
func (s *Stage) View(name string) string {
	data, _ := os.ReadFile(s.Volume(name))
	return string(data)
}

// Drop renames a file into the agent volume.
func (s *Stage) Drop(name, content string) {
	scratch := filepath.Join(s.Dir, "dropped")
	s.Must(os.WriteFile(scratch, []byte(content), 0o600))
	s.Must(os.MkdirAll(filepath.Dir(s.Volume(name)), 0o700))
	s.Must(os.Rename(scratch, s.Volume(name)))
}

// Decode requires that a text is the JSON form of a T.
func (s *Stage) Decode[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.Failf("%v, in %.2000q", err, text)
	}
	return value
}

// Status returns what ls says of an agent.
func (s *Stage) Status(agent string) Status {
	listing := s.Exits(0, "ls", "--json").Stdout
	for _, status := range s.Decode[[]Status](listing) {
		if status.Agent == agent {
			return status
		}
	}
	s.Failf("%s is not listed in %s", agent, listing)
	return Status{}
}
