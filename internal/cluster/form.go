package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

const retryInterval = 200 * time.Millisecond

// survey finds out whose data the directory holds. It returns nil for an empty one.
func (m *Member) survey() (*checkpoint.Head, error) {
	if err := finishInstall(m.options.Disk); err != nil {
		return nil, err
	}
	manifest, err := checkpoint.ReadManifest(m.options.Disk)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, checkpoint.ErrDamagedManifest):
		return nil, fmt.Errorf("%w; or, if the other nodes are sound, empty the directory, and this node will get their data", err)
	case err != nil:
		return nil, err
	}
	var saved state
	if manifest.Replica != nil {
		saved, err = parseState(manifest.Replica)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hasData = manifest.Replica == nil; saved.Members.Version >= m.members.Version {
		m.members = saved.Members
	}
	return &manifest.Head, err
}

// report is a node's answer to a probe.
type report struct {
	Members membership `json:"members"` // with no Cluster if it is in none
	Leader  string     `json:"leader"`
	HasData bool       `json:"has_data"`
	Peers   []string   `json:"peers"`

	err error
}

func (m *Member) report() report {
	m.mu.Lock()
	r := report{Members: m.members, HasData: m.hasData, Peers: m.options.Peers}
	m.mu.Unlock()
	if g := m.group.Load(); g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		r.Members, r.Leader = *g.store.membership(), g.leaderAddressLocked()
	}
	return r
}

func (m *Member) answerProbe(l *Link) {
	if Receive(l, new(struct{})) == nil {
		_ = Send(l, new(m.report())) // if it is lost, the node asks again
	}
}

// probe asks the peers and the members, all but this node, and returns their reports by address.
func (m *Member) probe(ctx context.Context, members *membership) map[string]report {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses := slices.Clone(m.options.Peers)
	for _, n := range members.Nodes {
		addresses = append(addresses, n.Address)
	}
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == m.options.Address })
	var asking sync.WaitGroup
	answers, reports := make([]report, len(addresses)), map[string]report{}
	for i, address := range addresses {
		asking.Go(func() {
			r, err := call[struct{}, report](ctx, m, address, forProbe, new(struct{}))
			r.err = err
			answers[i] = r
		})
	}
	asking.Wait()
	for i, address := range addresses {
		reports[address] = answers[i]
	}
	return reports
}

// obstacle is a reason why a node cannot enter a cluster yet.
type obstacle struct{ error }

func obstaclef(format string, args ...any) error { return obstacle{fmt.Errorf(format, args...)} }

// enter returns when the directory is a member's: of the cluster that the peers are in, or of a new one.
func (m *Member) enter() error {
	for id := newID(); ; {
		err := m.tryToEnter(id)
		if _, passing := errors.AsType[obstacle](err); !passing {
			return err
		}
		if m.ctx.Err() == nil && m.setProblem(err.Error()) {
			m.logger.Warn("this node is not in a cluster yet", "cause", err)
		}
		if !sleep(m.ctx, retryInterval) {
			return m.ctx.Err()
		}
	}
}

func (m *Member) tryToEnter(id uint64) error {
	own := m.report()
	reports := m.probe(m.ctx, &own.Members)
	cluster, leader := own.Members.Cluster, ""
	for _, address := range slices.Sorted(maps.Keys(reports)) {
		switch r := reports[address]; {
		case r.Members.Cluster == "":
		case own.HasData:
			return obstaclef("this node has a single broker's data, and %s is in a cluster already; empty the directory of the one that is to be given up", address)
		case cluster != "" && r.Members.Cluster != cluster:
			return obstaclef("%s is in another cluster; empty the directories of the one that is to be given up", address)
		case r.Leader != "" && (leader == "" || r.Leader == address):
			cluster, leader = r.Members.Cluster, r.Leader
		default:
			cluster = r.Members.Cluster
		}
	}
	switch {
	case leader != "" && leader != m.options.Address:
		return m.join(cluster, leader, id)
	case cluster != "":
		return obstaclef("this node needs a copy of the data, and the cluster has no leader; if a majority is lost for good, see `warren cluster recover`")
	}
	reports[m.options.Address] = own
	if err := m.checkFounder(reports); err != nil {
		return err
	}
	return m.found(id)
}

// checkFounder fails unless this node is the one to found a cluster. That takes an answer
// from every peer, since the one that is silent might hold the only copy of the data.
func (m *Member) checkFounder(reports map[string]report) error {
	var withData []string
	for _, address := range m.options.Peers {
		switch r := reports[address]; {
		case r.err != nil:
			return obstaclef("a new cluster needs all its nodes running, and %s does not answer: %w", address, rootCause(r.err))
		case !slices.Equal(r.Peers, m.options.Peers):
			return obstaclef("the peers of %s are %s; give every node the same list", address, strings.Join(r.Peers, ", "))
		case r.HasData:
			withData = append(withData, address)
		}
	}
	if len(withData) > 1 {
		return obstaclef("%s each have a single broker's data, and a cluster can start from only one; empty the other directories", strings.Join(withData, " and "))
	}
	if founder := append(withData, m.options.Peers...)[0]; founder != m.options.Address {
		return obstaclef("%s is to found the cluster", founder)
	}
	return nil
}

// rootCause leaves out the ports in an error of the network, which would make each try news.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// locked is a directory whose lock the caller already has.
type locked struct{ vfs.FS }

func (locked) Lock() (io.Closer, error) { return io.NopCloser(nil), nil }

// found makes a single broker's directory, new or not, that of a cluster's only voter.
func (m *Member) found(id uint64) error {
	o := &m.options
	e, err := engine.Open(locked{o.Disk}, o.Engine)
	if err != nil {
		return err
	}
	if err := e.Close(); err != nil {
		return err
	}
	manifest, err := checkpoint.ReadManifest(o.Disk)
	if err != nil {
		return err
	}
	if !manifest.Clean {
		return fmt.Errorf("there is no room for a checkpoint in %s; free some space", o.Disk.Path(""))
	}
	members := membership{Cluster: rand.Text(), Forming: true}
	for _, address := range o.Peers {
		members.Nodes = append(members.Nodes, node{Address: address})
	}
	members = members.put(node{Address: o.Address, Name: o.Name, ID: id, Voter: true}).next
	manifest.Replica = &record.Replica{Index: 1, State: string(toJSON(&state{EntryTerm: 1, Members: members}))}
	m.logger.Info("founding a cluster", "nodes", strings.Join(o.Peers, " "))
	if err := unstage(o.Disk, nil); err != nil {
		return err
	}
	return install(o.Disk, manifest, id, hardState{})
}
