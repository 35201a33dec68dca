package engine

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/segment"
	"github.com/warren/warren/internal/vfs"
)

// CheckOptions say how to check a data directory.
type CheckOptions struct {
	// Repair rewrites the directory with all that is sound. Without it nothing is written.
	Repair bool
	// Progress, if set, hears how many of the segments' bytes have been read.
	Progress func(done, total int64)
}

// Report is what a check has found.
type Report struct {
	Queues, Messages int // that are sound
	// Findings say what is damaged, a sentence each. None means that all is well.
	Findings []string
	Losses   []Loss
	// SetAside names the copies of damaged files that a repair has left in the directory.
	SetAside []string
}

// Loss is the messages of one queue that lie in damaged blocks.
type Loss struct {
	VHost, Queue string
	Messages     int
}

// maxJournalFindings keeps the records that follow from one lost entry from burying it.
const maxJournalFindings = 20

// Check verifies every stored message of a directory that no broker is using.
func Check(disk vfs.FS, o CheckOptions) (report Report, err error) {
	e, err := newLockedEngine(vfs.ZeroBadSectors(disk), Options{})
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, e.dirLock.Close()) }()
	r := newRecovery(e)
	r.damaged = func(err error) {
		finding := err.Error()
		if _, ok := errors.AsType[*journal.Damage](err); ok {
			finding += "; what they recorded is lost: publishes, acknowledgements (those messages come again) or declarations"
		}
		if len(report.Findings) < maxJournalFindings && !slices.Contains(report.Findings, finding) {
			report.Findings = append(report.Findings, finding)
		}
	}
	if err := r.run(); err != nil {
		return report, err
	}
	journalDamaged := len(report.Findings) > 0
	if e.store.BadCopy {
		report.Findings = append(report.Findings, "one of the manifest's two copies is damaged; nothing is lost by that")
	}
	if err := e.checkSegments(&report, o.Progress); err != nil || !o.Repair || len(report.Findings) == 0 {
		return report, err
	}
	if e.store.Replica != nil {
		return report, errors.New("this is a node of a cluster, which replaces damaged data from the others: empty the directory and start it; " +
			"if the others are lost, run `warren cluster recover` first")
	}
	before, err := disk.List()
	if err == nil {
		err = e.repair(r, journalDamaged)
	}
	after, listErr := disk.List()
	report.SetAside = slices.DeleteFunc(after, func(name string) bool {
		return !checkpoint.IsSetAside(name) || slices.Contains(before, name)
	})
	return report, errors.Join(err, listErr)
}

func (e *Engine) checkSegments(report *Report, progress func(done, total int64)) error {
	queues := e.Catalog.Stores()
	slices.SortFunc(queues, catalog.ByID)
	var lanes []*queue.Snapshot
	for _, q := range queues {
		lanes = q.Snapshot(lanes)
	}
	checkpoint.Prune(&checkpoint.State{Lanes: lanes})
	var done, total int64
	for _, l := range lanes {
		defer l.Abort()
		for _, run := range l.Runs {
			total += int64(run.Bytes)
		}
	}
	for _, l := range lanes {
		lost, from := 0, uint64(0)
		damaged := func(d *segment.Damage) {
			if e.store.NoteDamage(d.File); !slices.Contains(report.Findings, d.Error()) {
				report.Findings = append(report.Findings, d.Error())
			}
		}
		// Whatever is live and lies between two messages that can be read is lost.
		loseUpTo := func(position uint64) {
			if from < position && l.Live.CountIn(from, position) > 0 {
				lost += l.Lose(from, position)
			}
			from = position + 1
		}
		for _, run := range l.Runs {
			err := e.store.ReadRun(l, run, func(position uint64, _ message.Message, _ int64) { loseUpTo(position) }, damaged)
			if err != nil {
				return err
			}
			if done += int64(run.Bytes); progress != nil {
				progress(done, total)
			}
		}
		loseUpTo(l.Spilled())
		if q := l.Queue(); !q.Hidden || q.Type == queue.DelaysOfExchange {
			report.Messages += l.Live.Len() - lost
		}
		report.addLoss(l.Queue(), lost)
	}
	if report.Queues = len(e.Catalog.Queues()); len(report.Losses) > 0 && len(report.Findings) == 0 {
		report.Findings = append(report.Findings, "some messages are in no segment, since one was found damaged earlier")
	}
	return nil
}

func (r *Report) addLoss(q *queue.Queue, messages int) {
	if messages == 0 {
		return
	}
	name := q.Name
	if q.Hidden {
		name += " (" + q.Type + ")"
	}
	if n := len(r.Losses); n == 0 || r.Losses[n-1].VHost != q.VHost || r.Losses[n-1].Queue != name {
		r.Losses = append(r.Losses, Loss{VHost: q.VHost, Queue: name})
	}
	r.Losses[len(r.Losses)-1].Messages += messages
}

// repair writes checkpoints of the salvaged state until no damaged file is in use.
func (e *Engine) repair(r recovery, journalDamaged bool) error {
	if journalDamaged {
		if err := e.copyJournalAside(); err != nil {
			return fmt.Errorf("set the journal aside: %w", err)
		}
	}
	e.scheduler.Moves = nil // the checkpoint records the losses
	err := e.start(r)
	if err != nil {
		return err
	}
	for err == nil && e.store.HasDamage() {
		err = e.checkpoint(mending)
	}
	return errors.Join(err, e.stop())
}

func (e *Engine) copyJournalAside() error {
	generations, err := journal.Generations(e.fs)
	for _, generation := range generations {
		err = errors.Join(err, e.saveFile(journal.FileName(generation), func(name string, _ int64, contents io.Reader) error {
			return vfs.WriteFile(e.fs, checkpoint.SetAside(name), contents)
		}))
	}
	return err
}
