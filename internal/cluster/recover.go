package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/vfs"
)

// Recover makes a stopped node's directory a single broker's. It takes the whole
// log, since entries that this node did not know to be committed may have been confirmed.
func Recover(disk vfs.FS, logger *slog.Logger) (err error) {
	dirLock, err := engine.Lock(disk)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dirLock.Close()) }()
	// No checkpoint comes of itself, since that would give up at a damaged segment, which `warren check` can repair afterwards.
	const never = 1 << 50
	sizes := engine.Sizes{Spill: never, Journal: never, Slack: never}
	m := &Member{ctx: context.Background(), logger: logger, options: Options{Disk: disk, Engine: engine.Options{Logger: logger, Sizes: sizes}}}
	head, err := m.survey()
	if err != nil {
		return err
	}
	if head == nil || head.Replica == nil {
		return fmt.Errorf("%s is not the directory of a cluster's node, so there is nothing to recover", disk.Path(""))
	}
	g, err := m.openGroup(head, func(err error) {
		logger.Warn("the log is damaged, and all that it holds from there on is lost", "cause", err)
	})
	if err != nil {
		return err
	}
	defer g.halt(nil)
	if err := errors.Join(g.applyAll(), g.store.journal.Close()); err != nil {
		return err
	}
	manifest, err := checkpoint.ReadManifest(disk)
	if err != nil {
		return err
	}
	generations, err := journal.Generations(disk)
	if err != nil {
		return err
	}
	manifest.Replica, manifest.Clean, manifest.Mark = nil, true, journal.Mark{Generation: slices.Max(generations) + 1}
	if err := manifest.Replace(disk); err != nil {
		return err
	}
	return errors.Join(journal.Remove(disk), unstage(disk, nil))
}

// applyAll ends with a checkpoint at the end of the log.
func (g *group) applyAll() (err error) {
	m, o := &machine{group: g}, &g.member.options
	if m.engine, m.applied, err = engine.OpenReplica(o.Disk, o.Engine, &proposals{group: g}, 0); err != nil {
		return err
	}
	for err == nil && m.applied < g.store.last {
		err = m.follow(g.store.last)
	}
	if err == nil {
		err = m.engine.Save()
	}
	return errors.Join(err, m.engine.Close())
}
