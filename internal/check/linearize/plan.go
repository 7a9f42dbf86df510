package linearize

import (
	"math/rand/v2"

	lin "github.com/harness/harness/linearizability"
)

const (
	clients  = 3
	children = 3
)

// plan makes up each client's requests. Each begins with a spawn, and archives
// come late, so that most requests find a live child.
func plan(rng *rand.Rand, length int) (lists [clients][]lin.Request) {
	verbs := []lin.Verb{
		lin.Send, lin.Send, lin.SendAuto, lin.SendAuto, lin.WaitAll, lin.WaitAll, lin.WaitAny, lin.WaitAny,
		lin.Stop, lin.Stop, lin.Resume, lin.Resume, lin.Spawn,
		lin.Archive, lin.Archive, lin.Cancel,
	}
	const endings = 3
	for c := range lists {
		lists[c] = []lin.Request{{Verb: lin.Spawn, Children: []lin.Child{lin.Child(c)}}}
		for i := 1; i < length; i++ {
			choices := verbs
			if i < length/2 {
				choices = verbs[:len(verbs)-endings]
			}
			lists[c] = append(lists[c], request(rng, choices[rng.IntN(len(choices))]))
		}
	}
	return lists
}

func request(rng *rand.Rand, verb lin.Verb) lin.Request {
	req, n := lin.Request{Verb: verb}, 1
	if verb.Waits() {
		n += rng.IntN(children)
	}
	for _, c := range rng.Perm(children)[:n] {
		req.Children = append(req.Children, lin.Child(c))
	}
	return req
}

// everyChild is the wait that ends a history, and shows what it has come to.
func everyChild() lin.Request {
	req := lin.Request{Verb: lin.WaitAll}
	for c := range lin.Child(children) {
		req.Children = append(req.Children, c)
	}
	return req
}

// childOf undoes [lin.Child.String].
func childOf(name string) lin.Child { return lin.Child(name[0] - 'a') }
