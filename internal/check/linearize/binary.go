package linearize

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/modeltest/rig"
	"github.com/harness/harness/internal/modeltest/stage"
	lin "github.com/harness/harness/linearizability"
)

// token is in every task and message, and a child answers with how many it has read.
const token = "count-this"

// race is one run of a built harness, with a process for each request.
type race struct {
	*stage.Stage
	recorder lin.Recorder
	owner    *rig.Process

	// The owner is killed this long after client 0 starts this request.
	killAt     int
	killAfter  time.Duration
	killClient bool // too, which leaves that request's outcome unknown
}

// drive runs a plan against a harness. The seed fixes the plan; the machine picks the schedule.
func drive(bin string, seed uint64) (h lin.History, crashes int, err error) {
	rng := rand.New(rand.NewPCG(seed, 1))
	lists := plan(rng, 6)
	r := &race{killAt: rng.IntN(5), killAfter: time.Duration(rng.IntN(12_000)) * time.Microsecond, killClient: seed%3 == 0}
	// A resume stays until the run is quiet, which it is not while the first owner lives.
	if i := slices.IndexFunc(lists[0], func(req lin.Request) bool { return req.Verb == lin.Resume }); i >= 0 {
		r.killAt = min(r.killAt, i)
	}
	err = stage.Play(bin, func(s *stage.Stage) {
		r.Stage = s
		r.play(lists)
		if r.owner.Wait().Exit < 0 {
			crashes++
		}
	})
	return r.recorder.History(), crashes, err
}

func (r *race) play(lists [clients][]lin.Request) {
	r.Respond(func(req *modeltest.Request) modeltest.Reply {
		// A slow model gives Stops a turn to cut.
		return modeltest.Reply{Text: strconv.Itoa(strings.Count(stage.Said(req), token)), Delay: rand.N(15 * time.Millisecond)}
	})
	r.Hold("root", 0)
	r.owner = r.Begin("run", "--approve", "all", "Stay.")
	r.Arrival()
	var failures [clients]error
	var all sync.WaitGroup
	for c, list := range lists {
		all.Go(func() {
			for i, req := range list {
				failures[c] = errors.Join(failures[c], r.ask(c, req, c == 0 && i == r.killAt))
			}
		})
	}
	all.Wait()
	r.Must(errors.Join(failures[:]...))
	r.Exits(0, "resume", "--auto")
	r.Must(r.ask(0, everyChild(), false))
}

func (r *race) ask(client int, req lin.Request, kills bool) error {
	args := append(req.Words(), "--json")
	switch req.Verb {
	case lin.Spawn:
		args = []string{"spawn", "--name", req.Children[0].String(), token}
	case lin.Send, lin.SendAuto:
		args = append(args, token)
	default:
	}
	end := r.recorder.Begin(client, req)
	p := r.Start(args...)
	if kills {
		time.Sleep(r.killAfter)
		if r.owner.Kill(); r.killClient && p.Kill().Exit < 0 {
			return nil
		}
	}
	resp, err := response(req.Verb, p.Wait())
	end(resp)
	return err
}

// response reads a command's answer. One that it does not know is an error.
func response(verb lin.Verb, o rig.Outcome) (lin.Response, error) {
	says := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(o.Stderr, part) })
	}
	switch {
	case o.Exit == 1 && says("there is no agent"):
		return lin.Response{Code: lin.NotFound}, nil
	case o.Exit == 1 && says("there is already an agent", "takes no messages", "nothing changed"):
		return lin.Response{Code: lin.Refused}, nil
	case o.Exit == 1 && says("not yet acknowledged"), o.Exit == 4 && verb.Waits():
		return lin.Response{Code: lin.Unknown}, nil // the owner was slow, or there was none
	case o.Exit != 0 && (o.Exit != 3 || !verb.Waits() && verb != lin.Resume):
		return lin.Response{}, o.Err()
	case verb.Waits():
		return sightings(o)
	case strings.Contains(o.Stdout, `"held":true`):
		return lin.Response{Code: lin.Held}, nil
	default:
		return lin.Response{Code: lin.OK}, nil
	}
}

func sightings(o rig.Outcome) (lin.Response, error) {
	var results []stage.Result
	if err := json.Unmarshal([]byte(o.Stdout), &results); err != nil {
		return lin.Response{}, fmt.Errorf("%w, in %v", err, o)
	}
	resp := lin.Response{Code: lin.OK}
	for _, r := range results {
		if r.Agent == "" {
			return lin.Response{}, fmt.Errorf("a result names no agent, in %v", o)
		}
		heard, _ := strconv.Atoi(r.Text) // no count is 0, which only a cancelled turn may have
		resp.Seen = append(resp.Seen, lin.Sighting{
			Child: childOf(r.Agent), Result: lin.Result{Turn: r.Turn, Cancelled: r.Outcome == "cancelled", Heard: heard},
		})
	}
	return resp, nil
}
