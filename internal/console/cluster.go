package console

import (
	"cmp"
	"strings"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cluster"
)

// clusterSections are what the page of nodes shows of a cluster.
func (r *request) clusterSections() (summary, members *section, err error) {
	if !r.server.admin.InCluster() {
		return nil, nil, nil
	}
	v, err := r.actor.ClusterView()
	leader, up := "None", 0
	for _, m := range v.Nodes {
		leader = cmp.Or(when(m.Address == v.Leader, m.Title()), leader)
		up += when(m.Reachable, 1)
	}
	summary = tiles(
		tile{Name: "Leader", Value: leader, Note: "in term " + count(float64(v.Term))},
		tile{Name: "Nodes up", Value: count(up), Note: "of " + count(len(v.Nodes)), Tone: when(up < len(v.Nodes), warning)},
		tile{Name: "Failures to spare", Value: count(max(v.SpareVoters, 0)), Tone: when(v.SpareVoters <= 0, warning)},
	)
	type row = admin.Member
	manages := r.actor.Has(admin.Administrator)
	list := listing[row]{id: "members-", title: "Replication", columns: []column[row]{
		words("Node", (*row).Title).as(func(m *row) cell { return text(m.Title()).noting(m.Address).with(memberBadges(m)...) }),
		figure("Connections", count, func(m *row) int { return m.Connections }),
		figure("Entries behind", count, func(m *row) uint64 { return m.LagEntries }),
		words("Version", func(m *row) string { return m.ProductVersion }).wide(),
		when(manages, shown("", func(m *row) cell {
			return when(m.Role == cluster.Follower && m.Reachable, cell{Text: "Make leader", Post: r.action("transfer", m.Address)})
		})),
		when(manages, shown("", func(m *row) cell {
			return when(m.Role != cluster.Leader, destroyer("Remove", r.action("remove", m.Address)))
		})),
	}}
	return summary, list.of(r, v.Nodes), err
}

func memberBadges(m *admin.Member) []badge {
	snapshot := "snapshot: " + size(float64(m.SnapshotSent)) + " of " + size(float64(m.SnapshotBytes))
	return badges(badge{string(m.Role), when(m.Role == cluster.Leader, good)},
		badge{when(!m.Reachable && m.Role != cluster.Invited, "down"), bad}, badge{when(m.SnapshotBytes > 0, snapshot), warning})
}

// nodeColumn is there only in a cluster.
func nodeColumn[T any](r *request, get func(*T) string) column[T] {
	return when(r.server.admin.InCluster(), words("Node", get).wide())
}

func addNode(r *request) error {
	return r.done(r.actor.AddNode(r.Context(), strings.TrimSpace(r.field("address"))), r.here(), "The node may join. Start it with the cluster’s peers and secret.")
}

func removeNode(r *request) error {
	if !r.confirmed() {
		return &question{
			title: "Remove the node at " + r.which(0) + "?", answer: "Remove the node",
			consequence: "Its clients are disconnected, and one copy of the data fewer is kept. To come back it must be added again, with an empty data directory.",
		}
	}
	return r.done(r.actor.RemoveNode(r.Context(), r.which(0)), r.here(), "Removed the node.")
}

func transferLeadership(r *request) error {
	if !r.confirmed() {
		return &question{
			title: "Make the node at " + r.which(0) + " the leader?", answer: "Hand over", harmless: true,
			consequence: "AMQP clients stay connected. MQTT clients reconnect, the charts start afresh, and you log in here again.",
		}
	}
	return r.done(r.actor.TransferLeadership(r.Context(), r.which(0)), r.here(), "Handed the leadership over.")
}
