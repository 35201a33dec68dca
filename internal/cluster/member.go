// Package cluster is the engine's log on Raft. One group holds everything: its
// leader's engine decides, and the other nodes apply what a majority has synced.
// An entry is reported durable only then, and survives the loss of any minority.
//
// A node whose data is missing, damaged or too old takes the leader's
// checkpoint. It gives up its own only after a majority has agreed to do
// without it, and never votes again under the identity that went with that.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"golang.org/x/time/rate"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

// Options describe a node of a cluster.
type Options struct {
	Address string   // by which the others reach it
	Name    string   // by which operators know it
	Peers   []string // the addresses of all the first nodes, in order
	Secret  string

	Disk   vfs.FS
	Engine engine.Options
	Seams
}

// Seams are what tests replace. Only Listener has no default.
type Seams struct {
	Listener net.Listener
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	// Interfere gets each of Raft's messages that arrives, to deliver or not, from any goroutine.
	Interfere func(m *pb.Message, deliver func(*pb.Message))
	// RetainBytes of the log are kept for a follower that lags, and TailBytes of that in memory.
	RetainBytes, TailBytes int64
}

// Host is the node around a member. One goroutine makes the calls of Serve and Tell.
type Host interface {
	// Serve is given each engine, as a follower.
	Serve(*engine.Engine) Service
	// Tell is given all that the log holds for this node's clients, once and in order.
	Tell([]engine.Output)
	// Awaits reports, on a leader, whether another node has clients that wait for what is committed.
	Awaits(address string) bool
	// Accept takes over a link that has a Purpose of the host's.
	Accept(*Link)
}

// Service is the use of one engine.
type Service interface {
	// Lead says that the engine leads, with these relayed sessions.
	Lead([]*engine.Session)
	// Close says that the engine has been deposed, and returns when it can be closed.
	Close()
}

// View says where clients' requests go.
type View struct {
	// Leader is its address. It is empty unless this node has told its clients all that earlier leaders did.
	Leader string
	Term   uint64
	Self   bool
	// Gateway is whose output Host.Tell gets. It changes when a snapshot has
	// passed over some, and so the sessions of an earlier one cannot go on.
	Gateway uint64
}

// Member is this node's part in a cluster.
type Member struct {
	options    Options
	host       Host
	logger     *slog.Logger
	complaints rate.Sometimes
	tls        *tls.Config
	dirLock    io.Closer

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	failed  chan struct{}
	err     error // set before failed is closed

	group     atomic.Pointer[group] // nil while the node has no data that it can use
	resigned  atomic.Bool
	stranger  atomic.Pointer[string] // the address of a node that has another secret, or nil
	changing  chan struct{}          // held during a change of membership
	transfers sync.Map               // *transfer by address

	// These belong to the goroutine of run.
	gateway uint64
	told    uint64 // the index up to which the host has had its output

	mu          sync.Mutex // guards the fields below; a leaf
	view        View
	viewChanged chan struct{}
	problem     string
	members     membership // as last known while there is no group
	hasData     bool       // a single broker's
}

// New claims a data directory. The member takes over the listener.
func New(o Options, host Host) (m *Member, err error) {
	if o.Dial == nil {
		o.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	o.RetainBytes, o.TailBytes = cmp.Or(o.RetainBytes, 1<<30), cmp.Or(o.TailBytes, 32<<20)
	m = &Member{
		options: o, host: host, logger: o.Engine.Logger, complaints: rate.Sometimes{First: 3, Interval: 10 * time.Second},
		failed: make(chan struct{}), changing: make(chan struct{}, 1), viewChanged: make(chan struct{}), problem: "this node is starting",
	}
	m.newGateway()
	if m.tls, err = newTLS(o.Secret); err != nil {
		return nil, err
	}
	if m.dirLock, err = engine.Lock(o.Disk); err != nil {
		return nil, err
	}
	if _, err = m.survey(); err != nil {
		return nil, errors.Join(err, m.dirLock.Close())
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	return m, nil
}

// Start has the node find its cluster in the background.
func (m *Member) Start() {
	m.workers.Go(m.acceptLinks)
	m.workers.Go(func() {
		if err := m.run(); !errors.Is(err, context.Canceled) {
			m.err = err
			close(m.failed)
		}
	})
}

func (m *Member) run() error {
	for stale := false; ; {
		head, err := m.survey()
		switch {
		case err != nil:
			return err
		case head == nil || head.Replica == nil || stale:
			err, stale = m.enter(), false
		default:
			err = m.takePart(head)
			if stale = errors.Is(err, engine.ErrDamaged) || errors.Is(err, errRemoved); stale {
				m.logger.Error("this node cannot use its data, and will ask the cluster for a fresh copy", "cause", err)
				m.setProblem(err.Error())
				err = nil
			}
			m.newGateway()
		}
		if err != nil {
			return err
		}
	}
}

// takePart returns nil when it has installed a snapshot.
func (m *Member) takePart(head *checkpoint.Head) error {
	g, err := m.openGroup(head, nil)
	if err != nil {
		return err
	}
	m.group.Store(g)
	err = g.run()
	m.mu.Lock()
	m.members, m.problem = *g.store.membership(), "this node is installing a snapshot"
	m.mu.Unlock()
	m.group.Store(nil)
	if errors.Is(err, errSnapshot) {
		return install(m.options.Disk, g.staged, g.store.id, g.store.hard)
	}
	return err
}

func (m *Member) newGateway() {
	m.gateway, m.told = newID(), 0
	m.publish(View{})
}

func (m *Member) publish(v View) {
	v.Gateway = m.gateway
	m.mu.Lock()
	old := m.view
	if v != old {
		close(m.viewChanged)
		m.view, m.viewChanged = v, make(chan struct{})
	}
	m.mu.Unlock()
	if v.Leader != "" && v != old {
		m.logger.Info("the cluster has a leader", "leader", v.Leader, "term", v.Term)
	}
}

// View returns the current one, and a channel that is closed when there is another.
func (m *Member) View() (View, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view, m.viewChanged
}

func (m *Member) clusterID() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.members.Cluster
}

// setProblem reports whether that is news.
func (m *Member) setProblem(problem string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.problem
	m.problem = problem
	return problem != old
}

// Failed is closed when the node's storage has failed. The process should then exit; Close returns the cause.
func (m *Member) Failed() <-chan struct{} { return m.failed }

// Close stops the member. The links that its host has taken over are the host's to close.
func (m *Member) Close() error {
	m.stop()
	_ = m.options.Listener.Close()
	m.workers.Wait()
	return errors.Join(m.err, m.dirLock.Close())
}
