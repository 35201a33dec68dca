package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// A snapshot's files wait beside the node's own, under a prefix that names the
// directory they came from. Once its manifest is there too the old data is given
// up, and a start after a crash finishes the renaming.
const (
	stagedPrefix     = "incoming-"
	partialName      = "incoming.part"
	incomingManifest = "incoming.manifest"
)

func stagedName(salt uint64, name string) string {
	return fmt.Sprintf("%s%016x-%s", stagedPrefix, salt, name)
}

// unstagedName returns the empty name for one that is not from stagedName.
func unstagedName(staged string) string {
	rest, ok := strings.CutPrefix(staged, stagedPrefix)
	salt, name, _ := strings.Cut(rest, "-")
	if !ok || strings.Trim(salt, "0123456789abcdef") != "" {
		return ""
	}
	return name
}

func stagedNames(disk vfs.FS) ([]string, error) {
	names, err := disk.List()
	return slices.DeleteFunc(names, func(name string) bool { return unstagedName(name) == "" }), err
}

// stage gives a file its name only when all of it is synced.
func stage(disk vfs.FS, name string, contents io.Reader, size int64) error {
	f, err := disk.Create(partialName)
	if err != nil {
		return err
	}
	copied, err := io.CopyBuffer(io.NewOffsetWriter(f, 0), io.LimitReader(contents, size), make([]byte, min(size+1, linkBufferBytes)))
	if err == nil && copied < size {
		err = io.ErrUnexpectedEOF
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = disk.Remove(partialName) // to give its space back
		return err
	}
	return disk.Rename(partialName, name)
}

// unstage deletes the staged files but for some.
func unstage(disk vfs.FS, wanted []offeredFile) error {
	kept := map[string]bool{}
	for _, f := range wanted {
		kept[f.Name] = true
	}
	names, err := stagedNames(disk)
	for _, name := range names {
		if !kept[name] {
			err = errors.Join(err, disk.Remove(name))
		}
	}
	return err
}

// install makes a manifest and the staged files this node's checkpoint, with an empty log after it.
func install(disk vfs.FS, manifest *checkpoint.Manifest, id uint64, hard hardState) error {
	saved, err := parseState(manifest.Replica)
	if err != nil {
		return err
	}
	if hard.term < saved.EntryTerm {
		hard = hardState{term: saved.EntryTerm}
	}
	saved.ID, saved.Term, saved.Vote = id, hard.term, hard.vote
	manifest.Replica.State = string(toJSON(&saved))
	manifest.Salt, manifest.Mark, manifest.Clean = journal.NewSalt(), journal.Mark{Generation: 1}, false
	if err := disk.SyncDir(); err != nil {
		return err
	}
	file := manifest.File()
	if err := stage(disk, incomingManifest, bytes.NewReader(file), int64(len(file))); err != nil {
		return err
	}
	return finishInstall(disk)
}

// finishInstall does nothing unless an install has begun.
func finishInstall(disk vfs.FS) error {
	names, err := disk.List()
	if err != nil || !slices.Contains(names, incomingManifest) {
		return err
	}
	steps := []func() error{disk.SyncDir}
	for _, staged := range names {
		if name := unstagedName(staged); name != "" {
			steps = append(steps, func() error { return disk.Rename(staged, name) })
		}
	}
	steps = append(steps,
		func() error { return journal.Remove(disk) },
		func() error { return vfs.WriteFile(disk, journal.FileName(1), bytes.NewReader(nil)) },
		disk.SyncDir,
		func() error { return disk.Rename(incomingManifest, checkpoint.ManifestName) },
		disk.SyncDir,
	)
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("install a snapshot: %w", err)
		}
	}
	return nil
}

// stagedView shows a staged snapshot as a stopped broker's directory, for reading.
type stagedView struct {
	vfs.FS // in memory, with only the manifest
	disk   vfs.FS
	salt   uint64
}

func newStagedView(disk vfs.FS, manifest *checkpoint.Manifest) vfs.FS {
	view, stopped := stagedView{vfs.NewMem(), disk, manifest.Salt}, *manifest
	stopped.Replica, stopped.Clean = nil, true
	_ = stopped.Replace(view.FS) // memory does not fail
	return view
}

func (v stagedView) Open(name string) (vfs.File, error) {
	if name == checkpoint.ManifestName {
		return v.FS.Open(name)
	}
	return v.disk.Open(stagedName(v.salt, name))
}
