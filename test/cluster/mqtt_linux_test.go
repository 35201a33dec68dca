package cluster_test

import (
	"net"
	"os"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// device is an MQTT 5.0 connection, driven packet by packet so that a fault can fall within an exchange.
type device struct {
	t       testing.TB
	socket  net.Conn
	connack *packets.Connack // nil if there was none
}

func (ps *processes) tryDevice(from *namespace, node int, id string) *device {
	socket, err := dialFrom(from, ps.nodes[node].mqtt)
	must(ps.t, err)
	ps.t.Cleanup(func() { socket.Close() })
	must(ps.t, socket.SetDeadline(time.Now().Add(2*patience)))
	d := &device{t: ps.t, socket: socket}
	d.send(&packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id, UsernameFlag: true, Username: "guest", PasswordFlag: true, Password: []byte("guest"),
		Properties: &packets.Properties{SessionExpiryInterval: new(uint32(3600))},
	})
	if p, err := packets.ReadPacket(socket); err == nil {
		d.connack, _ = p.Content.(*packets.Connack)
	}
	return d
}

func (d *device) accepted() bool {
	return d.connack != nil && d.connack.ReasonCode == packets.ConnackSuccess
}

func (ps *processes) device(node int, id string, resumes bool) (d *device) {
	ps.t.Helper()
	eventually(ps.t, "an MQTT connection", func() bool { d = ps.tryDevice(ps.lan.hub, node, id); return d.accepted() })
	if d.connack.SessionPresent != resumes {
		ps.t.Fatalf("%s: session present = %v", id, d.connack.SessionPresent)
	}
	return d
}

func (d *device) send(p packets.Packet) {
	d.t.Helper()
	_, err := p.WriteTo(d.socket)
	must(d.t, err)
}

func expect[P packets.Packet](d *device) P {
	d.t.Helper()
	p, err := packets.ReadPacket(d.socket)
	must(d.t, err)
	got, ok := p.Content.(P)
	if !ok {
		d.t.Fatalf("got %v, want a %T", p, got)
	}
	return got
}

func (d *device) publish(qos byte, id uint16, payload string, again bool) {
	d.t.Helper()
	d.send(&packets.Publish{Topic: "t", QoS: qos, PacketID: id, Payload: []byte(payload), Duplicate: again})
	if qos == 1 {
		expect[*packets.Puback](d)
	} else {
		expect[*packets.Pubrec](d)
	}
}

func (d *device) next(payload string) (id uint16) {
	d.t.Helper()
	p := expect[*packets.Publish](d)
	if string(p.Payload) != payload {
		d.t.Fatalf("got %q, want %q", p.Payload, payload)
	}
	return p.PacketID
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
			sub.send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: "t", QoS: 2}}})
			expect[*packets.Suback](sub)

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
			for _, d := range []*device{sub, pub} {
				if p, err := packets.ReadPacket(d.socket); err == nil && p.Type != packets.DISCONNECT || os.IsTimeout(err) {
					t.Fatalf("got %v and %v, want to be disconnected", p, err)
				}
			}
			pub = ps.device(follower, "pub", true)
			for id, payload := range map[uint16]string{2: "released", 3: "delivered"} {
				pub.publish(2, id, payload, true)
				pub.send(&packets.Pubrel{PacketID: id})
				expect[*packets.Pubcomp](pub)
			}
			pub.publish(1, 5, "last", false)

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
