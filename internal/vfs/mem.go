package vfs

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
)

const defaultCapacity = 1 << 40

// Mem is a disk in memory that can fill up, fail and lose power. It starts no
// goroutine and never waits, so it suits testing/synctest.
type Mem struct {
	mu        sync.Mutex // guards the fields below and every inode; never held while calling intercept
	current   names
	durable   names
	unsynced  backlog[link]
	used      int64
	capacity  int64
	locked    bool
	intercept func(Op) error
}

type names map[string]*inode

// link is a change to the directory: a creation has no from, a removal no to.
type link struct {
	from, to string
	node     *inode
}

func (ns names) apply(l link) {
	delete(ns, l.from)
	if l.to != "" {
		ns[l.to] = l.node
	}
}

// NewMem returns an empty disk with plenty of room.
func NewMem() *Mem {
	return &Mem{current: names{}, durable: names{}, capacity: defaultCapacity}
}

// SetCapacity bounds the total size of the files. A write that would pass the
// bound writes what fits and fails with ENOSPC.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the total size of the files. As on a real disk, a removed file
// counts until it is closed.
func (m *Mem) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used
}

// Free implements [FS].
func (m *Mem) Free() (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.freeLocked(), nil
}

func (m *Mem) freeLocked() int64 { return max(0, m.capacity-m.used) }

// Create implements [FS].
func (m *Mem) Create(name string) (File, error) {
	if proceed, err := m.ask(OpCreate, name); !proceed {
		return m.nowhere(name, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.current[name]
	if node == nil {
		node = &inode{refs: 1}
		m.linkLocked(link{to: name, node: node})
	} else {
		m.used -= node.current.size
		node.truncate()
	}
	node.refs++
	return &memFile{disk: m, name: name, node: node}, nil
}

// Open implements [FS].
func (m *Mem) Open(name string) (File, error) {
	if proceed, err := m.ask(OpOpen, name); !proceed {
		return m.nowhere(name, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.current[name]
	if node == nil {
		return nil, m.fail(OpOpen, name, fs.ErrNotExist)
	}
	node.refs++
	return &memFile{disk: m, name: name, node: node}, nil
}

// nowhere answers an open that failed or was skipped; the latter gets an
// empty file that is in no directory.
func (m *Mem) nowhere(name string, err error) (File, error) {
	if err != nil {
		return nil, err
	}
	return &memFile{disk: m, name: name, node: &inode{refs: 1}}, nil
}

// Remove implements [FS].
func (m *Mem) Remove(name string) error { return m.move(OpRemove, name, "") }

// Rename implements [FS].
func (m *Mem) Rename(from, to string) error { return m.move(OpRename, from, to) }

func (m *Mem) move(kind OpKind, from, to string) error {
	if proceed, err := m.ask(kind, from); !proceed {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.current[from]
	switch {
	case node == nil:
		return m.fail(kind, from, fs.ErrNotExist)
	case from == to:
		return nil
	case kind == OpRemove:
		m.releaseLocked(node)
	case m.current[to] != nil:
		m.releaseLocked(m.current[to])
	}
	m.linkLocked(link{from, to, node})
	return nil
}

func (m *Mem) linkLocked(l link) {
	m.current.apply(l)
	m.unsynced.add(l)
}

func (m *Mem) releaseLocked(node *inode) {
	if node.refs--; node.refs == 0 {
		m.used -= node.current.size
	}
}

// List implements [FS].
func (m *Mem) List() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.current)), nil
}

// SyncDir implements [FS].
func (m *Mem) SyncDir() error {
	m.mu.Lock()
	mark := m.unsynced.mark()
	m.mu.Unlock()
	if proceed, err := m.ask(OpSyncDir, ""); !proceed {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.unsynced.take(mark) {
		m.durable.apply(l)
	}
	return nil
}

// Lock implements [FS].
func (m *Mem) Lock() (io.Closer, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locked {
		return nil, ErrLocked
	}
	m.locked = true
	return memLock(sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.locked = false
	})), nil
}

type memLock func()

func (unlock memLock) Close() error {
	unlock()
	return nil
}

// Path implements [FS].
func (m *Mem) Path(name string) string { return path.Join("(memory)", name) }

func (m *Mem) fail(kind OpKind, name string, err error) error {
	return &fs.PathError{Op: kind.String(), Path: m.Path(name), Err: err}
}
