package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/segment"
)

// A snapshot is a checkpoint of the leader's. The follower says which of its
// files it has, and gets the manifest and the others. Segments never change, so
// after an interruption, or to get closer to the log's end, it just asks again.

const (
	// snapshotPatience is how long a link may be silent, as while the leader makes its checkpoint.
	snapshotPatience = 10 * time.Second
	// closeEnoughBytes is a round so small that the leader's log will cover the time since.
	closeEnoughBytes = 64 << 20
)

type wish struct {
	Staged []string `json:"staged"`
	// Damage, if set, is what was wrong with the files last time.
	Damage string `json:"damage,omitempty"`
}

// offer is followed by the manifest, and by the files that are not Staged.
type offer struct {
	ManifestBytes int64         `json:"manifest_bytes"`
	Files         []offeredFile `json:"files"`
}

type offeredFile struct {
	Name   string `json:"name"` // as it is to be staged
	Bytes  int64  `json:"bytes"`
	Staged bool   `json:"staged"`
}

type transfer struct{ total, sent atomic.Int64 }

// patient is a link on which each read and write has its own deadline.
type patient struct {
	*Link
	sent *atomic.Int64
}

func (p patient) Read(b []byte) (int, error) {
	_ = p.SetReadDeadline(time.Now().Add(snapshotPatience))
	return p.Link.Read(b)
}

func (p patient) Write(b []byte) (int, error) {
	_ = p.SetWriteDeadline(time.Now().Add(snapshotPatience))
	p.sent.Add(int64(len(b)))
	return p.Link.Write(b)
}

func (m *Member) sendSnapshots(l *Link) {
	g, t := m.group.Load(), new(transfer)
	var w wish
	link := patient{l, &t.sent}
	if g == nil || Receive(link, &w) != nil {
		return
	}
	g.mu.Lock()
	e := g.engine
	g.mu.Unlock()
	switch {
	case e == nil:
	case w.Damage != "": // it keeps its vote, without which there may be no majority until the other has joined
		m.logger.Error("a node has found this one's snapshot damaged; run `warren check` here", "node", l.Hello.Address, "cause", w.Damage)
		g.do(g.stepAsideLocked)
	default:
		m.transfers.Store(l.Hello.Address, t)
		defer m.transfers.CompareAndDelete(l.Hello.Address, t)
		err := e.Export(func(manifest []byte, segments []string) error { return m.sendFiles(link, t, w, manifest, segments) })
		if err != nil {
			m.logger.Warn("a snapshot was not sent; the node will ask again", "node", l.Hello.Address, "cause", err)
		}
	}
}

func (m *Member) sendFiles(link io.Writer, t *transfer, w wish, manifest []byte, segments []string) error {
	parsed, err := checkpoint.ParseManifest(manifest)
	if err != nil {
		return err
	}
	slices.Sort(w.Staged)
	o := offer{ManifestBytes: int64(len(manifest))}
	for _, name := range segments {
		f := offeredFile{Name: stagedName(parsed.Salt, name)}
		_, f.Staged = slices.BinarySearch(w.Staged, f.Name)
		err := m.readFile(name, func(contents *io.SectionReader) error { f.Bytes = contents.Size(); return nil })
		if err != nil {
			return err
		}
		if t.total.Add(f.Bytes); f.Staged {
			t.sent.Add(f.Bytes)
		}
		o.Files = append(o.Files, f)
	}
	t.total.Add(o.ManifestBytes)
	if err = Send(link, &o); err == nil {
		_, err = link.Write(manifest)
	}
	buffer := make([]byte, linkBufferBytes)
	for i := 0; i < len(segments) && err == nil; i++ {
		if !o.Files[i].Staged {
			err = m.readFile(segments[i], func(contents *io.SectionReader) error {
				_, err := io.CopyBuffer(link, contents, buffer)
				return err
			})
		}
	}
	return err
}

func (m *Member) readFile(name string, read func(*io.SectionReader) error) error {
	f, err := m.options.Disk.Open(name)
	if err != nil {
		return err
	}
	size, err := f.Size()
	if err == nil {
		err = read(io.NewSectionReader(f, 0, size))
	}
	return errors.Join(err, f.Close())
}

// fetchLocked stages the leader's snapshot in the background, and then has Raft decide whether to take it.
func (g *group) fetchLocked(m *pb.Message, address string) {
	if g.fetching || g.tidying {
		return
	}
	g.fetching, g.leftovers, g.current = true, true, 0
	nudge(g.moved)
	g.workers.Go(func() {
		manifest, err := g.member.fetch(g.ctx, address)
		var saved state
		if err == nil {
			saved, err = parseState(manifest.Replica)
		}
		if err != nil && g.ctx.Err() == nil {
			g.member.logger.Warn("cannot fetch a snapshot, and will try again", "leader", address, "cause", err)
			sleep(g.ctx, retryInterval)
		}
		g.do(func() {
			nudge(g.moved)
			if g.fetching = false; err == nil {
				g.staged, m.Snapshot = manifest, snapshotAt(manifest.Replica.Index, saved.EntryTerm, &saved.Members)
				_ = g.raft.Step(m)
			}
		})
	})
}

// fetch stages a snapshot that is sound and recent.
func (m *Member) fetch(ctx context.Context, address string) (*checkpoint.Manifest, error) {
	m.logger.Info("fetching a snapshot", "leader", address)
	manifest, size, err := m.fetchOnce(ctx, address)
	if err == nil {
		err = m.verify(ctx, address, manifest)
	}
	for before := int64(1<<63 - 1); err == nil && size > closeEnoughBytes && size < before; {
		before = size
		manifest, size, err = m.fetchOnce(ctx, address)
	}
	return manifest, err
}

// fetchOnce returns how many bytes of segments were new.
func (m *Member) fetchOnce(ctx context.Context, address string) (_ *checkpoint.Manifest, fetched int64, err error) {
	disk := m.options.Disk
	staged, err := stagedNames(disk)
	if err != nil {
		return nil, 0, err
	}
	l, err := m.Dial(ctx, address, forSnapshot)
	if err != nil {
		return nil, 0, err
	}
	defer l.CloseWith(ctx)()
	l.BulkReader()
	link, o := patient{l, new(atomic.Int64)}, offer{}
	if err := errors.Join(Send(link, &wish{Staged: staged}), Receive(link, &o)); err != nil {
		return nil, 0, err
	}
	file := make([]byte, o.ManifestBytes)
	if _, err := io.ReadFull(link, file); err != nil {
		return nil, 0, err
	}
	if err := unstage(disk, o.Files); err != nil {
		return nil, 0, err
	}
	for _, f := range o.Files {
		if _, isSegment := segment.ParseFileName(unstagedName(f.Name)); !isSegment {
			return nil, 0, fmt.Errorf("the leader offers a file named %q", f.Name)
		}
		if !f.Staged {
			if err := stage(disk, f.Name, link, f.Bytes); err != nil {
				return nil, 0, err
			}
			fetched += f.Bytes
		}
	}
	manifest, err := checkpoint.ParseManifest(file)
	return manifest, fetched, err
}

// verify keeps damage that the leader has not come across yet from spreading, and tells it.
func (m *Member) verify(ctx context.Context, address string, manifest *checkpoint.Manifest) error {
	report, err := engine.Check(newStagedView(m.options.Disk, manifest), engine.CheckOptions{})
	if err != nil || len(report.Losses) == 0 {
		return err
	}
	if l, err := m.Dial(ctx, address, forSnapshot); err == nil {
		defer l.CloseWith(ctx)()
		_ = Send(l, &wish{Damage: report.Findings[0]}) // or it will be found again
	}
	sleep(ctx, doubtAfter)
	return errors.Join(fmt.Errorf("the leader's data is damaged: %s", report.Findings[0]), unstage(m.options.Disk, nil))
}
