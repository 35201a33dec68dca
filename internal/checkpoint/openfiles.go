package checkpoint

import "github.com/warren/warren/internal/vfs"

const maxOpenFiles = 32

// openFiles keeps segments open for reading, since a compaction reads a short run of each for thousands of queues.
type openFiles struct {
	vfs.FS
	open map[string]vfs.File
}

type keptOpen struct{ vfs.File }

func (keptOpen) Close() error { return nil }

func (o *openFiles) Open(name string) (f vfs.File, err error) {
	if f = o.open[name]; f == nil {
		if f, err = o.FS.Open(name); err != nil || len(o.open) == maxOpenFiles {
			return f, err
		}
		o.open[name] = f
	}
	return keptOpen{f}, nil
}

func (o *openFiles) close() {
	for _, f := range o.open {
		_ = f.Close() // nothing was written
	}
}
