package vfs

import (
	"maps"
	"slices"
)

// inode is a file of a Mem, whose lock guards it.
type inode struct {
	current image // what reads see
	durable image // what survives any crash

	unsynced backlog[change]
	// stranded holds the sectors of failed syncs. They may or may not be on
	// the disk, and only writing them again settles it.
	stranded map[int64]*sector

	refs int // names and open handles; the file takes space while there are any
}

// change is a new version of one sector or, without data, a truncation.
type change struct {
	index  int64
	data   *sector
	size   int64 // of the file afterwards
	failed bool  // a sync that covered it has failed
}

func (c change) truncates() bool { return c.data == nil }

func (n *inode) write(p []byte, offset int64) {
	for len(p) > 0 {
		index, s := offset/sectorBytes, new(sector)
		if old := n.current.get(index); old != nil {
			*s = *old
		}
		copied := copy(s[offset%sectorBytes:], p)
		p, offset = p[copied:], offset+int64(copied)
		n.current.set(index, s)
		n.current.size = max(n.current.size, offset)
		n.unsynced.add(change{index: index, data: s, size: n.current.size})
	}
}

func (n *inode) truncate() {
	n.current = image{}
	n.unsynced.add(change{})
}

func (n *inode) sync(mark int) {
	for _, c := range n.unsynced.take(mark) {
		switch {
		case c.truncates():
			n.durable, n.stranded = image{}, nil
		case c.failed:
			if n.stranded == nil {
				n.stranded = map[int64]*sector{}
			}
			n.stranded[c.index] = c.data
		default:
			n.durable.set(c.index, c.data)
			delete(n.stranded, c.index)
		}
		n.durable.size = c.size
	}
}

func (n *inode) failSync(mark int) {
	covered := n.unsynced.before(mark)
	for i := range covered {
		covered[i].failed = true
	}
}

func (n *inode) clone() *inode {
	return &inode{
		current:  n.current.clone(),
		durable:  n.durable.clone(),
		unsynced: backlog[change]{items: slices.Clone(n.unsynced.items)},
		stranded: maps.Clone(n.stranded),
	}
}

// backlog lists changes that await a sync. A sync notes the mark when it
// begins, and covers only what came before, however many syncs overlap.
type backlog[T change | link] struct {
	items []T
	taken int
}

func (b *backlog[T]) add(item T) { b.items = append(b.items, item) }

func (b *backlog[T]) mark() int { return b.taken + len(b.items) }

func (b *backlog[T]) before(mark int) []T { return b.items[:max(0, mark-b.taken)] }

func (b *backlog[T]) take(mark int) []T {
	covered := b.before(mark)
	b.items = slices.Clone(b.items[len(covered):]) // lets go of the old versions
	b.taken += len(covered)
	return covered
}
