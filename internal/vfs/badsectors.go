package vfs

import (
	"errors"
	"syscall"
)

const pageBytes = 4096

// ZeroBadSectors returns a view of fs in which sectors that the disk cannot
// read are zeros, so that they fail a checksum as other damage does.
func ZeroBadSectors(fs FS) FS { return forgivingFS{fs} }

type forgivingFS struct{ FS }

func (fs forgivingFS) Open(name string) (File, error) {
	f, err := fs.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return forgivingFile{f}, nil
}

type forgivingFile struct{ File }

func (f forgivingFile) ReadAt(p []byte, offset int64) (done int, err error) {
	if done, err = f.File.ReadAt(p, offset); !errors.Is(err, syscall.EIO) {
		return done, err
	}
	for done, err = 0, nil; done < len(p) && err == nil; {
		at := offset + int64(done)
		sector := p[done:min(len(p), done+pageBytes-int(at%pageBytes))]
		var n int
		if n, err = f.File.ReadAt(sector, at); errors.Is(err, syscall.EIO) {
			clear(sector)
			n, err = len(sector), nil
		}
		done += n
	}
	return done, err
}
