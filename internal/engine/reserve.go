package engine

import (
	"errors"
	"sync"

	"github.com/warren/warren/internal/vfs"
)

const reserveName = "reserve"

// reserve holds back disk space in a file. If something else fills the disk,
// deleting the file leaves room to record the settlements that drain it.
type reserve struct {
	mu    sync.Mutex // guards bytes; a leaf
	bytes int64
}

// keep makes the file a size, as far as it can.
func (r *reserve) keep(fs vfs.FS, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if bytes == r.bytes {
		return
	}
	open := fs.Open
	if r.bytes == 0 || bytes < r.bytes {
		open, r.bytes = fs.Create, 0
	}
	f, err := open(reserveName)
	if err != nil {
		r.bytes = 0
		return
	}
	zeros := make([]byte, min(bytes, 64<<10))
	for at := r.bytes; at < bytes && err == nil; at += int64(len(zeros)) {
		_, err = f.WriteAt(zeros, at)
	}
	if errors.Join(err, f.Close()) == nil {
		r.bytes = bytes
	}
}

func (r *reserve) drop(fs vfs.FS) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bytes = 0
	_ = fs.Remove(reserveName) // there may be none
}
