package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Crash returns the disk as it would be after a power cut now: all that was
// synced, and a part of the rest that depends only on the seed and on what
// was done to m. Each sector holds one of its versions since the last sync,
// and a file that grew has any length in between, with zeros where sectors
// were lost. Changes to the directory are each kept or lost whole, and in
// order only where they share a name. Some seeds keep everything, and some
// nothing.
//
// The result has m's capacity, but is neither locked nor intercepted. m itself
// is unchanged.
func (m *Mem) Crash(seed uint64) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	cut := newPowerCut(seed)
	survivors := cut.directory(m.durable, m.unsynced.items)
	for _, name := range slices.Sorted(maps.Keys(survivors)) {
		contents := cut.file(survivors[name])
		survivors[name] = &inode{current: contents.clone(), durable: contents}
	}
	return m.successorLocked(survivors, maps.Clone(survivors), nil)
}

// Kill returns the disk as it would be after kill -9 now: every change can be
// read, but a later Crash may still lose those that were not synced.
//
// The result has m's capacity, but is neither locked nor intercepted. m itself
// is unchanged.
func (m *Mem) Kill() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	clones := map[*inode]*inode{}
	cloneOf := func(node *inode) *inode {
		if clones[node] == nil {
			clones[node] = node.clone()
		}
		return clones[node]
	}
	current, durable, unsynced := names{}, names{}, slices.Clone(m.unsynced.items)
	for name, node := range m.current {
		current[name] = cloneOf(node)
	}
	for name, node := range m.durable {
		durable[name] = cloneOf(node)
	}
	for i, l := range unsynced {
		unsynced[i].node = cloneOf(l.node)
	}
	return m.successorLocked(current, durable, unsynced)
}

func (m *Mem) successorLocked(current, durable names, unsynced []link) *Mem {
	next := &Mem{current: current, durable: durable, unsynced: backlog[link]{items: unsynced}, capacity: m.capacity}
	for _, node := range current {
		node.refs = 1
		next.used += node.current.size
	}
	return next
}

// mood is how a power cut treats the unsynced changes of a file or of the
// directory. Bugs hide at the extremes, which independent coin tosses for
// many sectors would never reach.
type mood int

const (
	keepAll mood = iota
	keepNone
	keepFirst // those up to some point, as a disk that writes in order
	keepMost
	keepHalf
	keepFew
)

type powerCut struct {
	random *rand.Rand
	moods  []mood // to pick from
}

func newPowerCut(seed uint64) powerCut {
	random := rand.New(rand.NewPCG(seed, 0x9e3779b97f4a7c15))
	switch random.IntN(8) {
	case 0:
		return powerCut{random, []mood{keepAll}}
	case 1:
		return powerCut{random, []mood{keepNone}}
	default:
		return powerCut{random, []mood{keepAll, keepNone, keepFirst, keepMost, keepHalf, keepFew}}
	}
}

func (p powerCut) mood() mood { return p.moods[p.random.IntN(len(p.moods))] }

// chooser returns a function to ask, for each of count changes in turn,
// whether it survives.
func (p powerCut) chooser(m mood, count int) func() bool {
	if m == keepFirst {
		left := p.random.IntN(count + 1)
		return func() bool { left--; return left >= 0 }
	}
	percent := [...]int{keepAll: 100, keepNone: 0, keepMost: 95, keepHalf: 50, keepFew: 10}[m]
	return func() bool { return p.random.IntN(100) < percent }
}

func (p powerCut) directory(durable names, unsynced []link) names {
	survivors, survives := maps.Clone(durable), p.chooser(p.mood(), len(unsynced))
	// Once a change to a name is lost, so are the later ones. Otherwise a new
	// file could displace one whose rename was lost, which no disk does.
	stuck := map[string]bool{}
	for _, l := range unsynced {
		if survives() && !stuck[l.from] && !stuck[l.to] {
			survivors.apply(l)
		} else {
			stuck[l.from], stuck[l.to] = l.from != "", l.to != ""
		}
	}
	return survivors
}

func (p powerCut) file(node *inode) image {
	m := p.mood()
	contents, stranded, changes := node.durable.clone(), node.stranded, node.unsynced.items
	// What was written after a truncation survives only if the truncation does.
	truncated := p.chooser(m, 1)
	for {
		i := slices.IndexFunc(changes, change.truncates)
		if i < 0 {
			break
		}
		if !truncated() {
			changes = changes[:i]
			break
		}
		contents, stranded, changes = image{}, nil, changes[i+1:]
	}
	if len(changes) > 0 {
		contents.size = p.length(m, contents.size, changes[len(changes)-1].size)
	}
	survives := p.chooser(m, len(stranded)+len(changes))
	for _, index := range slices.Sorted(maps.Keys(stranded)) {
		if survives() {
			contents.restore(index, stranded[index])
		}
	}
	for _, c := range changes {
		if survives() {
			contents.restore(c.index, c.data)
		}
	}
	return contents
}

func (p powerCut) length(m mood, synced, current int64) int64 {
	switch {
	case m == keepNone:
		return synced
	case m == keepAll || p.random.IntN(2) == 0:
		return current
	default:
		return synced + p.random.Int64N(current-synced+1)
	}
}
