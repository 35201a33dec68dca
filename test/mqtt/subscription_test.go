package mqtt_test

import (
	"strings"
	"testing"
	"time"
)

// The options of a subscription, besides its QoS.
const noLocal, retainAsPublished, retainedIfNew, retainedNever = 0x04, 0x08, 0x10, 0x20

// [5: 2.2.1-6, 3.8.4-1, 3.8.4-2, 3.8.4-5 to -7, 3.9.3-1, 3.9.3-2, 3.10.4-1, 3.10.4-2, 3.10.4-4 to -6, 3.11.3-1, 3.11.3-2]
// [3: 2.3.1-7, 3.8.4-1, 3.8.4-2, 3.8.4-4, 3.8.4-5, 3.9.3-1, 3.9.3-2, 3.10.4-1, 3.10.4-2, 3.10.4-4 to -6]
func TestSeveralFiltersInOnePacket(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, pub, tooLong := r.client("d"), r.client("pub"), map[int]int{4: 0x80, 5: 0x8f}[r.version]
		c.send(subscribe, u16(700), props{}, text("a"), 2, text(strings.Repeat("x", 256)), 1, text("b"), 0, text("c/+"), 1)
		c.expect(suback, u16(700), props{}, 2, tooLong, 0, 1)
		c.send(unsubscribe, u16(701), props{}, text("a"), text("c/d"), text("b"))
		c.expect(unsuback, u16(701), only5{0, 0, 0x11, 0})
		for _, topic := range []string{"a", "b", "c/d"} {
			pub.publish(qos2, topic, "x")
		}
		c.receive(qos1, "c/d", "x")
		c.quiet()
	})
}

// [5: 3.8.4-3, 3.8.4-4] [3: 3.8.4-3]
func TestReplacingASubscription(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, pub := r.client("d"), r.client("pub")
		pub.publish(qos2|retain, "t", "kept")
		for _, qos := range []int{0, 2, 1, 0} {
			c.subscribe("t", qos).receive(qos<<1|retain, "t", "kept")
			pub.publish(qos2, "t", "live")
			c.receive(qos<<1, "t", "live")
			c.quiet()
		}
	})
}

// [5: 3.10.4-3] [3: 3.10.4-3]
func TestUnsubscribingCompletesWhatHasBegun(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.connect(stored("d")).subscribe("t", 2)
		r.client("pub").publish(qos2, "t", "x")
		id := c.receive(qos2, "t", "x")
		c.unsubscribe("t")
		c = r.resume(stored("d"))
		c.expect(publish|qos2|dup, text("t"), id, props{}, "x")
		c.send(pubrec, id)
		c.expect(pubrel, id)
	})
}

// [5: 3.3.4-2] [3: 3.3.5-1]
func TestOverlappingSubscriptionsGiveOneCopyAtTheHighestQoS(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, pub := r.client("d").subscribe("#", 0).subscribe("a/+", 1).subscribe("a/b", 2), r.client("pub")
		for qos, topic := range []string{"x", "a/x", "a/b"} {
			pub.publish(qos2, topic, "x")
			c.receive(qos<<1, topic, "x")
		}
		c.quiet()
	})
}

// [5: 3.3.4-3 to -5]
func TestSubscriptionIdentifiers(t *testing.T) {
	in5(t, func(r *rig) {
		pub := r.client("pub")
		pub.publish(retain, "a/b", "kept")
		c := r.connect(stored("d"))
		c.subscribe("a/#", 0, subscriptionID, 1).receive(retain, "a/b", "kept", subscriptionID, 1)
		c.subscribe("a/+", 0, subscriptionID, 0x80, 1).receive(retain, "a/b", "kept", subscriptionID, 0x80, 1)
		c = r.resume(stored("d"))
		pub.publish(0, "a/b", "both")
		c.receive(0, "a/b", "both", subscriptionID, 1, subscriptionID, 0x80, 1)
		c.subscribe("a/#", retainedNever)
		pub.publish(0, "a/b", "one")
		c.receive(0, "a/b", "one", subscriptionID, 0x80, 1)
	})
}

// [5: 3.8.3-3]
func TestNoLocal(t *testing.T) {
	in5(t, func(r *rig) {
		r.connect(stored("d")).subscribe("chat/#", 1|noLocal).subscribe("chat/echo", 0)
		c, other := r.resume(stored("d")), r.client("other").subscribe("chat/a", noLocal)
		c.publish(qos1, "chat/a", "own")
		other.receive(0, "chat/a", "own")
		other.publish(qos1, "chat/a", "foreign")
		c.receive(qos1, "chat/a", "foreign")
		c.publish(0, "chat/echo", "own")
		c.receive(0, "chat/echo", "own")
		other.quiet()
	})
}

// [5: 3.3.1-5 to -8] [3: 3.3.1-5 to -12]
func TestRetainedMessages(t *testing.T) {
	inBoth(t, func(r *rig) {
		live, pub := r.client("live").subscribe("t", 0), r.client("pub")
		for _, step := range []struct {
			flags         int
			payload, kept string
		}{{qos1 | retain, "old", "old"}, {retain, "new", "new"}, {qos1, "passing", "new"}, {0, "", "new"}, {retain, "", ""}} {
			pub.publish(step.flags, "t", step.payload)
			live.receive(0, "t", step.payload)
			late := r.client("late").subscribe("t", 0)
			if step.kept != "" {
				late.receive(retain, "t", step.kept)
			}
			late.quiet()
		}
	})
}

// [5: 3.3.1-9 to -13]
func TestRetainOptions(t *testing.T) {
	in5(t, func(r *rig) {
		c, pub := r.client("d"), r.client("pub")
		pub.publish(retain, "t", "kept")
		c.subscribe("t", retainedIfNew).receive(retain, "t", "kept")
		c.subscribe("t", retainedIfNew).subscribe("+", retainedNever|retainAsPublished).quiet()
		for _, flags := range []int{retain, 0} {
			pub.publish(flags, "t", "live")
			c.receive(flags, "t", "live")
		}
	})
}

func TestRetainedMessagesExpireAndAreLimited(t *testing.T) {
	in5(t, func(r *rig) {
		pub, half := r.client("pub"), strings.Repeat("x", 600)
		pub.publish(qos1|retain, "a", half, messageExpiry, u32(10))
		pub.publish(qos1|retain, "a", half, messageExpiry, u32(10)) // replacing needs no room
		pub.send(publish|qos1|retain, text("b"), u16(9), props{}, half)
		pub.expect(puback, u16(9), 0x97)
		time.Sleep(4 * time.Second)
		r.client("d").subscribe("#", 0).receive(retain, "a", half, messageExpiry, u32(6))
		time.Sleep(6 * time.Second)
		r.client("d").subscribe("#", 0).quiet()
		pub.publish(qos1|retain, "b", half)
		r.client("d").subscribe("#", 0).receive(retain, "b", half)
		r.wantNotes(1)
	}, "mqtt.max_retained_size = 1000")
}

// [5: 4.8.2-3, 4.8.2-6]
func TestSharedSubscriptions(t *testing.T) {
	inBoth(t, func(r *rig) {
		pub := r.client("pub")
		pub.publish(retain, "jobs/old", "not for shares")
		a, b, other := r.client("a"), r.client("b").subscribe("$share/g/jobs/+", 0), r.client("other").subscribe("$share/h/#", 0)
		a.send(subscribe, u16(1), props{subscriptionID, 5}, text("$share/g/jobs/+"), 2)
		a.expect(suback, u16(1), props{}, 1)
		pub.publish(0, "$reserved", "x")
		for _, payload := range "1234" {
			pub.publish(qos2, "jobs/x", string(payload))
			other.receive(0, "jobs/x", string(payload))
		}
		b.receive(0, "jobs/x", "1")
		b.receive(0, "jobs/x", "3")
		a.send(puback, a.receive(qos1, "jobs/x", "2", subscriptionID, 5), only5{0x80})
		a.receive(qos1, "jobs/x", "4", subscriptionID, 5)
		a.drop()
		b.receive(0, "jobs/x", "4")
		b.unsubscribe("$share/g/jobs/+")
		if other.drop(); r.halved { // its subscriptions were notes of its own queue
			r.wantQueues(1)
			b.drop()
		}
		r.wantQueues(0)
	})
}

func TestASharedSubscriptionLastsAsLongAsAMembersSession(t *testing.T) {
	in5(t, func(r *rig) {
		const filter = "$share/g/t"
		passing := r.client("passing").subscribe(filter, 1)
		r.connect(stored("d")).subscribe(filter, 1).leave()
		passing.leave()
		r.client("pub").publish(qos1, "t", "kept")
		time.Sleep(599 * time.Second)
		r.resume(stored("d")).receive(qos1, "t", "kept")
		r.client("d")
		r.wantQueues(0)
		r.connect(stored("d")).subscribe(filter, 1).leave()
		time.Sleep(601 * time.Second)
		r.wantQueues(0)
	})
}
