package cluster_test

import (
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

func (ps *processes) tryDevice(from *namespace, node int, id string) *device {
	socket, err := dialFrom(from, ps.nodes[node].mqtt)
	must(ps.t, err)
	must(ps.t, socket.SetDeadline(time.Now().Add(2*patience)))
	return newDevice(ps.t, socket, hello(id, 3600))
}

func (ps *processes) device(node int, id string, resumes bool) (d *device) {
	ps.t.Helper()
	eventually(ps.t, "an MQTT connection", func() bool { d = ps.tryDevice(ps.lan.hub, node, id); return d.accepted() })
	if d.connack.SessionPresent != resumes {
		ps.t.Fatalf("%s: session present = %v", id, d.connack.SessionPresent)
	}
	return d
}

func TestMQTTSessionsOutliveTheLeader(t *testing.T) {
	t.Parallel()
	for name, depose := range map[string]func(ps *processes, leader, follower int){
		"killed":      func(ps *processes, leader, _ int) { ps.kill(leader) },
		"handed over": func(ps *processes, leader, follower int) { must(ps.t, ps.transfer(leader, follower)) },
	} {
		t.Run(name, func(t *testing.T) {
			ps := onLoopback(t)
			leader, follower := ps.started()
			sub, pub := ps.device(follower, "sub", false), ps.device(leader, "pub", false)
			sub.subscribe("t", 2)

			// One exchange is left at each of its steps.
			pub.publish(1, 1, "acknowledged", false)
			sub.send(&packets.Puback{PacketID: sub.next("acknowledged")})
			pub.publish(2, 2, "released", false)
			released := sub.next("released")
			sub.send(&packets.Pubrec{PacketID: released})
			expect[*packets.Pubrel](sub)
			pub.publish(2, 3, "delivered", false)
			delivered := sub.next("delivered")
			pub.publish(1, 4, "unacknowledged", false)
			sub.next("unacknowledged")

			depose(ps, leader, follower)
			pub = ps.device(follower, "pub", true)
			for id, payload := range map[uint16]string{2: "released", 3: "delivered"} {
				pub.publish(2, id, payload, true)
				pub.send(&packets.Pubrel{PacketID: id})
				expect[*packets.Pubcomp](pub)
			}
			pub.publish(1, 5, "last", false)
			sub.next("last") // on its first connection, with nothing repeated

			sub = ps.device(3-leader-follower, "sub", true)
			if got := expect[*packets.Pubrel](sub).PacketID; got != released {
				t.Errorf("PUBREL for %d, want %d", got, released)
			}
			if got := sub.next("delivered"); got != delivered {
				t.Errorf("a QoS 2 message comes again as %d, not %d, so its subscriber has it twice", got, delivered)
			}
			sub.next("unacknowledged")
			sub.next("last")
		})
	}
}
