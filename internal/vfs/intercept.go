package vfs

import "errors"

// OpKind tells which method of a [Mem] or of one of its files was called.
type OpKind int

// The operations that can be intercepted.
const (
	OpCreate OpKind = iota
	OpOpen
	OpRead
	OpWrite
	OpSync
	OpRemove
	OpRename
	OpSyncDir
)

func (k OpKind) String() string {
	return [...]string{"create", "open", "read", "write", "sync", "remove", "rename", "syncdir"}[k]
}

// Op is an operation that is about to happen.
type Op struct {
	Kind OpKind
	Name string // the name that the file was opened by, the old name of a rename, or empty for OpSyncDir
}

// ErrSkip makes an operation report success and do nothing, when the hook of
// [Mem.Intercept] returns it. It proves that a test notices a missing sync.
var ErrSkip = errors.New("skip this operation")

// Intercept has hook called before each operation, by the goroutine that asks
// for it and with no lock held: hook may block, or call Crash. An error from
// it fails the operation. A failed write writes its first half, and what a
// failed Sync covered is not made durable by a later one, as on Linux, except
// for the sectors that are written again. A nil hook ends interception.
func (m *Mem) Intercept(hook func(op Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.intercept = hook
}

func (m *Mem) ask(kind OpKind, name string) (proceed bool, err error) {
	m.mu.Lock()
	hook := m.intercept
	m.mu.Unlock()
	if hook == nil {
		return true, nil
	}
	switch err := hook(Op{kind, name}); {
	case err == nil:
		return true, nil
	case errors.Is(err, ErrSkip):
		return false, nil
	default:
		return false, m.fail(kind, name, err)
	}
}
