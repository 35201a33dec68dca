package engine_test

import (
	"context"
	"slices"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
)

// roomy is a length limit that no simulation reaches.
const roomy = 1_000_000

// limitOf names the entry of a world for the length limit that an edit gave a queue.
func limitOf(name string) string { return "limit of " + name }

// repair has an operator act on a few messages of a queue. arrive notes where
// one goes, or reports that it is to be left.
func (s *simulation) repair(name string, how engine.Relocation, arrive func(w world, id int) bool) error {
	w, chosen := s.next(), 0
	how.Statuses = []queue.Status{queue.Ready, queue.Delayed}
	how.Choose = func(f *engine.Found) (bool, bool) {
		p := s.placeOf(name, f.Message)
		at := slices.Index(w[name], p.id)
		if at < 0 || !arrive(w, p.id) {
			return false, true
		}
		s.note("%s %v", map[engine.Action]string{engine.Delete: "discard", engine.Move: "move", engine.Replay: "replay"}[how.Action], p)
		w[name] = slices.Delete(w[name], at, at+1)
		chosen++
		return true, chosen < 3
	}
	result, err := s.client.Relocate(context.Background(), broker.Source{Name: name}, how)
	if err == nil && result != (engine.Result{Done: chosen}) {
		s.violate("repaired %+v of %d", result, chosen)
	}
	return s.await(err)
}

func (s *simulation) move(name string) error {
	return s.repair(name, engine.Relocation{Action: engine.Move, Target: inbox}, func(w world, id int) bool {
		if slices.Contains(w[inbox], id) {
			return false
		}
		w[inbox] = append(w[inbox], id)
		slices.Sort(w[inbox])
		return true
	})
}

func (s *simulation) discard(name string) error {
	return s.repair(name, engine.Relocation{Action: engine.Delete}, func(world, int) bool { return true })
}

// replay sends dead letters back, where they are new messages and may die again.
func (s *simulation) replay() error {
	return s.repair(graveyard, engine.Relocation{Action: engine.Replay}, func(w world, id int) bool {
		origin := place{workQueues[id%len(workQueues)], id / len(workQueues)}
		if !w.has(origin.queue) {
			return false
		}
		w[origin.queue] = append(w[origin.queue], origin.id)
		delete(s.seen, origin)
		delete(s.seen, place{graveyard, id})
		return true
	})
}

// edit gives a queue another length limit, which must leave its messages, ids and other arguments alone.
func (s *simulation) edit(name string) error {
	limit := roomy + s.rng.IntN(roomy)
	s.note("limit %s to %d", name, limit)
	s.next()[limitOf(name)] = []int{limit}
	value, _ := table("x-max-length", limit).Get("x-max-length")
	arguments := s.engine.Catalog.VHost("/").Queue(name).Arguments()
	return s.await(s.client.EditQueue(name, arguments.With("x-max-length", value)))
}
