package cluster_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/warren/warren/internal/wire"
)

// scene is three nodes, of which one leads and is about to fail.
type scene struct {
	*simulator
	leader, follower int
	watcher          *device // of wills, and the publisher
}

func inScene(t *testing.T, test func(*testing.T, *scene)) {
	t.Parallel()
	inSimulator(t, 1, 3, func(t *testing.T, s *simulator) {
		s.startAll()
		leader, err := awaitWhole(s, upTo(s.size))
		must(t, err)
		sc := &scene{simulator: s, leader: leader, follower: (leader + 1) % s.size}
		sc.watcher = s.device(sc.follower, hello("watcher", 0)).subscribe("wills", 0)
		test(t, sc)
	})
}

func (sc *scene) narrow(window uint16) *device {
	connect := withWill(hello("d", 0))
	connect.Properties.ReceiveMaximum = &window
	return sc.device(sc.follower, connect)
}

func (sc *scene) replaceLeader() {
	sc.kill(sc.leader)
	time.Sleep(10 * time.Second)
}

func (d *device) quiet() {
	d.t.Helper()
	must(d.t, d.socket.SetReadDeadline(time.Now().Add(time.Second)))
	if p, err := packets.ReadPacket(d.socket); !os.IsTimeout(err) {
		d.t.Fatalf("%s got %v and %v, want nothing", d.id, p, err)
	}
	must(d.t, d.socket.SetReadDeadline(time.Now().Add(patience)))
}

func TestMQTTClientsOfADeadLeaderAreGivenUp(t *testing.T) {
	inScene(t, func(t *testing.T, sc *scene) {
		sc.device(sc.leader, withWill(hello("gone", 0))).subscribe("t", 1)
		sc.device(sc.leader, withWill(hello("back", 0))).subscribe("t", 1)
		sc.kill(sc.leader)
		killed := time.Now()

		if sc.device(sc.follower, hello("back", 0)).connack.SessionPresent {
			t.Error("a session that was to end with its connection is still there")
		}
		if sc.watcher.next("back"); time.Since(killed) > 3*time.Second {
			t.Errorf("the will of a client that has connected again took %v", time.Since(killed))
		}
		if sc.watcher.next("gone"); time.Since(killed) > 8*time.Second {
			t.Errorf("the will of a client that is gone took %v", time.Since(killed))
		}
		ch := sc.channel(sc.follower)
		ch.send(&wire.QueueDeclare{Queue: "mqtt-subscription-goneqos1", Passive: true})
		ch.until("the end of its session", func() bool { return ch.closedWith(wire.NotFound) })
	})
}

func TestMQTTClientsOfASilentFollowerAreGivenUp(t *testing.T) {
	inScene(t, func(t *testing.T, sc *scene) {
		other := 3 - sc.leader - sc.follower
		sc.device(other, withWill(hello("d", 0)))
		sc.end(sc.machines[other], true)
		must(t, sc.watcher.socket.SetReadDeadline(time.Now().Add(8*time.Second)))
		sc.watcher.next("d")
	})
}

func TestMQTTClientsThatReadSlowlyOutlastTheLeader(t *testing.T) {
	inScene(t, func(t *testing.T, sc *scene) {
		d, payload := sc.narrow(100).subscribe("t", 1), strings.Repeat("x", 300<<10)
		for i := range 10 {
			sc.watcher.publish(1, 1, fmt.Sprint(i, payload), false)
		}
		sc.replaceLeader()
		for i := range 10 {
			d.send(&packets.Puback{PacketID: d.next(fmt.Sprint(i, payload))})
		}
		d.quiet()
		sc.watcher.quiet()
	})
}

func TestMQTTMessagesTooLargeToGatherArePassedOnInParts(t *testing.T) {
	inScene(t, func(_ *testing.T, sc *scene) {
		var all []*device
		for i := range 40 {
			all = append(all, sc.device(sc.follower, hello(fmt.Sprint(i), 0)).subscribe("t", 1))
		}
		payload := strings.Repeat("large", 200<<10)
		sc.watcher.publish(1, 1, payload, false)
		sc.watcher.publish(1, 1, "small", false)
		for _, d := range all {
			d.next(payload)
			d.next("small")
		}
		sc.replaceLeader()
		for _, d := range all {
			d.quiet()
		}
	})
}

func TestMQTTDeliveryIsNotRepeatedAtAnotherQoS(t *testing.T) {
	for _, qos := range []byte{0, 2} {
		t.Run(fmt.Sprint(qos), func(t *testing.T) {
			inScene(t, func(_ *testing.T, sc *scene) {
				d := sc.narrow(2).subscribe("t", 1)
				sc.watcher.publish(2, 1, "first", false)
				id := d.next("first")
				d.subscribe("t", qos)
				sc.replaceLeader()
				d.quiet()
				d.send(&packets.Puback{PacketID: id})
				d.quiet()
				for _, payload := range []string{"second", "third"} { // so none of its window is lost
					sc.watcher.publish(1, 2, payload, false)
					d.next(payload)
				}
			})
		})
	}
}

func TestMQTTWindowHoldsWhenItsMessagesAreGone(t *testing.T) {
	inScene(t, func(_ *testing.T, sc *scene) {
		d := sc.narrow(1).subscribe("t", 1)
		sc.watcher.send(&packets.Publish{Topic: "t", QoS: 1, PacketID: 1, Payload: []byte("brief"), Properties: &packets.Properties{MessageExpiry: new(uint32(1))}})
		expect[*packets.Puback](sc.watcher)
		id := d.next("brief")
		time.Sleep(2 * time.Second)
		sc.replaceLeader()
		sc.watcher.publish(1, 2, "next", false)
		d.quiet()
		d.send(&packets.Puback{PacketID: id})
		d.next("next")
	})
}

func TestMQTTSessionWithAShortExpiryWaitsForItsNode(t *testing.T) {
	inScene(t, func(_ *testing.T, sc *scene) {
		d := sc.device(sc.follower, hello("d", 1)).subscribe("t", 1)
		other := 3 - sc.leader - sc.follower
		sc.block(sc.follower, other)
		must(sc.t, sc.transfer(sc.leader, other))
		time.Sleep(2 * time.Second)
		sc.unblockAll()
		sc.watcher.publish(1, 1, "still", false)
		d.next("still")
	})
}
