package cluster_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/warren/warren/internal/wire"
)

func (s *simulator) device(node int, connect *packets.Connect) *device {
	s.t.Helper()
	socket, err := (&host{network: s.network, node: outside}).dial(context.Background(), simulatedAddress(node, 1883).String())
	must(s.t, err)
	d := newDevice(s.t, socket, connect)
	if !d.accepted() {
		s.t.Fatalf("%s is not let in: %v", connect.ClientID, d.connack)
	}
	return d
}

func withWill(c *packets.Connect) *packets.Connect {
	c.WillFlag, c.WillTopic, c.WillMessage, c.WillProperties = true, "wills", []byte(c.ClientID), &packets.Properties{}
	return c
}

// fleetOfDevices is MQTT clients of one node, each of which reports whatever a single broker would not have sent it.
type fleetOfDevices struct {
	*simulator
	home      int
	finishing atomic.Bool
	senders   sync.WaitGroup
	sent      [3]atomic.Int64 // at each QoS
	done      []func() error  // nil when a client has had all that it is owed
}

// join gives a new client each packet in turn.
func (f *fleetOfDevices) join(d *device, name string, take func(packets.Packet) error) {
	go func() {
		for {
			p, err := packets.ReadPacket(d.socket)
			if err == nil {
				err = take(p.Content)
			}
			if err != nil {
				if f.t.Context().Err() == nil {
					f.t.Errorf("%s, at %s: %v", name, time.Now().Format(stamp), err)
				}
				return
			}
		}
	}()
}

// often repeats a step until the fleet finishes.
func (f *fleetOfDevices) often(step func()) {
	f.senders.Go(func() {
		for ; !f.finishing.Load() && f.t.Context().Err() == nil; time.Sleep(f.within(8 * time.Millisecond)) {
			step()
		}
	})
}

func (f *fleetOfDevices) owe(name string, got, want *atomic.Int64) {
	f.done = append(f.done, func() error {
		if got.Load() != want.Load() || want.Load() == 0 {
			return fmt.Errorf("%s: %d of %d", name, got.Load(), want.Load())
		}
		return nil
	})
}

func unexpected(p packets.Packet) error { return fmt.Errorf("unexpected %v", p) }

const unanswered = 30

// publisher names its topic only once, and wants each answer once, in order, and a success unless refusable allows.
func (f *fleetOfDevices) publisher(topic string, qos byte, sent *atomic.Int64, judge func(number int64, accepted bool) bool) {
	d := f.device(f.home, withWill(hello(topic, 0)))
	var answered, completed atomic.Int64
	id := func(number int64) uint16 { return uint16(number%unanswered) + 1 }
	answer := func(p packets.Packet, count *atomic.Int64, got uint16, reason byte) error {
		if n := count.Add(1) - 1; got != id(n) || n >= sent.Load() || !judge(n, reason < 0x80) {
			return fmt.Errorf("for message %d: %v", n, p)
		}
		return nil
	}
	f.join(d, topic, func(p packets.Packet) error {
		switch p := p.(type) {
		case *packets.Puback:
			return answer(p, &completed, p.PacketID, p.ReasonCode)
		case *packets.Pubrec:
			d.send(&packets.Pubrel{PacketID: p.PacketID})
			return answer(p, &answered, p.PacketID, p.ReasonCode)
		case *packets.Pubcomp:
			return answer(p, &completed, p.PacketID, p.ReasonCode)
		}
		return unexpected(p)
	})
	f.often(func() {
		if n := sent.Load(); qos == 0 || n-completed.Load() < unanswered {
			sent.Add(1)
			d.send(&packets.Publish{Topic: topic, QoS: qos, PacketID: id(n), Payload: strconv.AppendInt(nil, n, 10), Properties: &packets.Properties{TopicAlias: new(uint16(1))}})
			topic = ""
		}
	})
	if qos > 0 {
		f.owe("answers to "+d.id, &completed, sent)
	}
}

const receiveMaximum = 12

// subscriber takes its time over each step. It gives take each message's QoS and number.
func (f *fleetOfDevices) subscriber(d *device, take func(qos byte, number int64) error) {
	var mu sync.Mutex
	awaited := map[uint16]byte{} // by the broker, or PUBREL
	answers := make(chan func(), 2*receiveMaximum)
	step := func(id uint16, next byte, p packets.Packet) {
		answers <- func() {
			mu.Lock()
			defer mu.Unlock()
			if awaited[id] = next; next == 0 {
				delete(awaited, id)
			}
			d.send(p)
		}
	}
	go func() {
		for {
			select {
			case answer := <-answers:
				if f.chance(30) {
					time.Sleep(f.within(2 * time.Millisecond))
				}
				answer()
			case <-f.t.Context().Done():
				return
			}
		}
	}()
	f.join(d, d.id, func(p packets.Packet) error {
		mu.Lock()
		defer mu.Unlock()
		switch p := p.(type) {
		case *packets.Pubrel:
			if awaited[p.PacketID] == packets.PUBREL {
				awaited[p.PacketID] = packets.PUBCOMP
				step(p.PacketID, 0, &packets.Pubcomp{PacketID: p.PacketID})
				return nil
			}
		case *packets.Publish:
			number, err := strconv.ParseInt(string(p.Payload), 10, 64)
			switch {
			case err != nil || p.QoS > 0 && (awaited[p.PacketID] != 0 || len(awaited) == receiveMaximum):
				return fmt.Errorf("%v while %v are unfinished", p, awaited)
			case p.QoS == 1:
				awaited[p.PacketID] = packets.PUBACK
				step(p.PacketID, 0, &packets.Puback{PacketID: p.PacketID})
			case p.QoS == 2:
				awaited[p.PacketID] = packets.PUBREC
				step(p.PacketID, packets.PUBREL, &packets.Pubrec{PacketID: p.PacketID})
			}
			return take(p.QoS, number)
		}
		return unexpected(p)
	})
}

func (f *fleetOfDevices) listener(id string, expiry uint32) *device {
	connect := withWill(hello(id, expiry))
	connect.Properties.ReceiveMaximum = new(uint16(receiveMaximum))
	return f.device(f.home, connect)
}

// inOrder has a subscriber get each message once. Those of QoS 0 that a leader was sending as it ended may be lost.
func (f *fleetOfDevices) inOrder(d *device, lossy bool) {
	var next [3]atomic.Int64
	f.subscriber(d, func(qos byte, number int64) error {
		if want := next[qos].Swap(number + 1); number < want || number > want && (qos > 0 || !lossy) {
			return fmt.Errorf("message %d of QoS %d, where %d is due", number, qos, want)
		}
		return nil
	})
	for qos := range next {
		if qos > 0 || !lossy {
			f.owe(fmt.Sprintf("messages of QoS %d to %s", qos, d.id), &next[qos], &f.sent[qos])
		}
	}
}

// sharers get each message at least once between them.
func (f *fleetOfDevices) sharers() {
	var seen sync.Map
	var count atomic.Int64
	for _, id := range []string{"sharer-a", "sharer-b"} {
		f.subscriber(f.listener(id, 0).subscribe("$share/g/t/1", 1), func(_ byte, number int64) error {
			if _, again := seen.LoadOrStore(number, true); !again {
				count.Add(1)
			}
			return nil
		})
	}
	f.owe("shared messages", &count, &f.sent[1])
}

// fickle subscribes, gets a retained message, unsubscribes and pings, again and again.
func (f *fleetOfDevices) fickle() {
	d := f.device(f.home, withWill(hello("fickle", 0)))
	d.send(&packets.Publish{Topic: "kept", QoS: 1, PacketID: 1, Retain: true, Payload: []byte("x")})
	expect[*packets.Puback](d)
	var begun, ended atomic.Int64
	awaited := packets.SUBACK
	f.join(d, d.id, func(p packets.Packet) error {
		switch p := p.(type) {
		case *packets.Publish: // a new leader may queue it again
			if d.send(&packets.Puback{PacketID: p.PacketID}); awaited == packets.PUBLISH {
				awaited = packets.UNSUBACK
				d.send(&packets.Unsubscribe{PacketID: 2, Topics: []string{"kept"}})
			}
			return nil
		case *packets.Suback:
			if awaited == packets.SUBACK {
				awaited = packets.PUBLISH
				return nil
			}
		case *packets.Unsuback:
			if awaited == packets.UNSUBACK {
				awaited = packets.PINGRESP
				d.send(&packets.Pingreq{})
				return nil
			}
		case *packets.Pingresp:
			if awaited == packets.PINGRESP {
				awaited = packets.SUBACK
				ended.Add(1)
				return nil
			}
		}
		return unexpected(p)
	})
	f.often(func() {
		if begun.Load() == ended.Load() {
			begun.Add(1)
			const ifNew = 1
			d.send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: "kept", QoS: 1, RetainHandling: ifNew}}})
		}
	})
	f.owe("rounds of subscribing", &ended, &begun)
}

// depose ends a leadership in one of the ways that spare the home node.
func (f *fleetOfDevices) depose(leader int) {
	nodes := upTo(f.size)
	others := without(nodes, leader)
	switch way := f.within(4); {
	case leader == f.home || way == 0:
		_ = f.transfer(leader, others[f.within(2)]) // a node that has just started may be too far behind
	case way == 1:
		for _, other := range others {
			f.block(leader, other)
			f.block(other, leader)
		}
		time.Sleep(2 * time.Second)
		f.unblockAll()
	case way == 2:
		f.stop(leader)
		f.start(leader)
	default:
		f.kill(leader)
		time.Sleep(f.within(time.Second))
		f.start(leader)
	}
}

func TestLeadersChangeUnderMQTTClients(t *testing.T) {
	eachSeed(t, *seeds, func(t *testing.T, seed uint64) {
		inSimulator(t, seed, 3, func(t *testing.T, s *simulator) {
			s.startAll()
			leader, err := awaitWhole(s, upTo(s.size))
			must(t, err)
			f := &fleetOfDevices{simulator: s, home: leader}
			const room = 5
			ch := s.channel(leader)
			full := wire.AppendField(wire.AppendField(nil, "x-max-length", wire.Int64Value(room)), "x-overflow", wire.TextValue("reject-publish"))
			call[*wire.QueueDeclareOk](ch, &wire.QueueDeclare{Queue: "full", Durable: true, Arguments: full})
			call[*wire.QueueBindOk](ch, &wire.QueueBind{Queue: "full", Exchange: "amq.topic", RoutingKey: "full"})

			watcher := f.listener("watcher", 0).subscribe("wills", 1)
			f.join(watcher, "watcher", unexpected)
			away := f.device(f.home, hello("away", 3600)).subscribe("t/+", 2)
			away.send(&packets.Disconnect{})
			f.inOrder(f.listener("clean", 0).subscribe("t/+", 2), true)
			f.inOrder(f.listener("stored", 3600).subscribe("t/+", 2), true)
			f.sharers()
			f.fickle()
			for qos := range f.sent {
				f.publisher(fmt.Sprint("t/", qos), byte(qos), &f.sent[qos], func(_ int64, accepted bool) bool { return accepted })
			}
			f.publisher("full", 1, new(atomic.Int64), func(number int64, accepted bool) bool { return number < room || !accepted })

			for range cmp.Or(*faults, 6) {
				time.Sleep(f.within(150 * time.Millisecond))
				f.depose(leader)
				if !poll(func() bool { leader = agree(s, upTo(s.size)); return leader >= 0 }) {
					t.Fatal("no leader is elected")
				}
			}
			f.finishing.Store(true)
			f.senders.Wait()
			time.Sleep(10 * time.Second) // for any will
			f.inOrder(f.listener("away", 3600), false)
			for _, done := range f.done {
				if !poll(func() bool { return done() == nil }) {
					t.Error(done())
				}
			}
		})
	})
}
