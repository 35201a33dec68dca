package mqtt_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"
)

// [5: 3.1.2-4 to -6, 3.1.2-23, 3.2.2-2, 3.2.2-3, 4.1.0-1, 4.5.0-1] [3: 3.1.2-4 to -6, 3.1.3-2, 3.1.4-3, 3.2.2-1 to -3, 4.1.0-1, 4.5.0-1]
func TestSessionsAreResumedOrDiscarded(t *testing.T) {
	inBoth(t, func(r *rig) {
		pub := r.client("pub")
		r.connect(stored("d")).leave()
		r.resume(stored("d")).subscribe("t", 1).leave()
		pub.publish(qos1, "t", "while away")
		c := r.resume(stored("d"))
		c.receive(qos1, "t", "while away")
		c = r.client("d").subscribe("u", 1)
		pub.publish(qos1, "t", "for the old session")
		c.quiet()
		c.leave()
		r.wantQueues(0)
		r.connect(stored("d")).quiet()
	})
}

// [3: 3.1.2-7, 3.1.2-12]
func TestWhatASessionLeavesBehind(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.connect(stored("d").withWill("wills"))
		c.publish(qos1|retain, "t", "kept")
		c.leave()
		watcher := r.client("watcher").subscribe("wills", 0)
		r.resume(stored("d")).drop()
		r.client("d").drop()
		watcher.subscribe("t", 0).receive(retain, "t", "kept")
		watcher.quiet()
	})
}

// [5: 3.3.1-2] [3: 3.3.1-2]
func TestQoS0IsNeverADuplicate(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.connect(stored("d")).subscribe("t", 1)
		r.client("pub").publish(qos1, "t", "x")
		c.receive(qos1, "t", "x")
		c.subscribe("t", 0).drop()
		r.resume(stored("d")).receive(0, "t", "x")
	})
}

// [5: 4.4.0-1] [3: 4.4.0-1]
func TestAnExchangeGoesOnAtTheQoSThatItBeganWith(t *testing.T) {
	inBoth(t, func(r *rig) {
		for _, lower := range []int{0, 1} {
			h := stored(fmt.Sprint(lower))
			c := r.connect(h).subscribe("t", 2)
			r.client("pub").publish(qos2, "t", "x")
			id := c.receive(qos2, "t", "x")
			c.subscribe("t", lower).drop()
			r.resume(h).expect(publish|qos2|dup, text("t"), id, props{}, "x")
		}
	})
}

// [5: 4.1.0-2]
func TestSessionExpiry(t *testing.T) {
	in5(t, func(r *rig) {
		lasts := func(seconds time.Duration) {
			r.t.Helper()
			time.Sleep(seconds*time.Second - time.Second)
			r.wantQueues(1)
			time.Sleep(2 * time.Second)
			r.wantQueues(0)
		}
		c := r.connect(stored("d"))
		time.Sleep(time.Hour)
		c.drop()
		lasts(600)
		r.connect(stored("d")).leave(0, props{sessionExpiry, u32(30)})
		lasts(30)
		r.connect(stored("d")).leave(0, props{sessionExpiry, u32(0)})
		r.wantQueues(0)
		r.connect(stored("d")).leave()
		r.resume(hello{id: "d", resume: true}).drop()
		r.wantQueues(0)

		c = r.greet(hello{id: "d", properties: props{sessionExpiry, u32(-1)}})
		if granted := c.expectPrefix(connack, 0, 0); !bytes.Contains(granted, r.encode(sessionExpiry, u32(1000))) {
			r.t.Fatalf("the CONNACK does not give the lower interval: %q", granted)
		}
		c.drop()
		lasts(1000)
	}, "mqtt.max_session_expiry_interval_seconds = 1000")
}

// [5: 3.3.1-1, 4.3.3-6, 4.4.0-1, 4.6.0-1, 4.6.0-4] [3: 3.3.1-1, 4.3.3-1, 4.4.0-1, 4.6.0-1, 4.6.0-4]
func TestWhatIsUnfinishedIsSentAgain(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, pub := r.connect(stored("d")).subscribe("t", 2), r.client("pub")
		var ids []u16
		for i, flags := range []int{qos1, qos1, qos2, qos2, qos2} {
			pub.publish(flags, "t", fmt.Sprint(i))
			ids = append(ids, c.receive(flags, "t", fmt.Sprint(i)))
		}
		c.send(puback, ids[1])
		for _, id := range ids[2:4] {
			c.send(pubrec, id)
			c.expect(pubrel, id)
		}
		time.Sleep(time.Minute)
		c.quiet()
		c = r.resume(stored("d"))
		c.expect(pubrel, ids[2])
		c.expect(pubrel, ids[3])
		c.expect(publish|qos1|dup, text("t"), ids[0], props{}, "0")
		c.expect(publish|qos2|dup, text("t"), ids[4], props{}, "4")
		c.send(pubcomp, ids[2])
		c.send(pubcomp, ids[3])
		c.send(puback, ids[0])
		c.leave()
		c = r.resume(stored("d"))
		c.expect(publish|qos2|dup, text("t"), ids[4], props{}, "4")
		c.quiet()
	})
}

// [5: 2.2.1-4] [3: 2.3.1-4]
func TestAnIdentifierInUseIsNotGivenAgain(t *testing.T) {
	inVersion(t, 4, func(r *rig) {
		c, pub := r.connect(stored("d")).subscribe("t", 2).subscribe("#", 0), r.client("pub")
		pub.publish(qos2, "t", "first")
		first := c.receive(qos2, "t", "first")
		_, _ = pub.conn.Write(bytes.Repeat(r.frame(publish, text("$unwanted")), 1<<15-1)) // after which identifiers come round
		pub.publish(qos2, "t", "second")
		second := c.receive(qos2, "t", "second")
		if c.send(pubrec, first); second == first {
			r.t.Fatalf("both have the identifier %d", first)
		}
		c.expect(pubrel, first)
		c.send(pubcomp, first)
		c.leave()
		pub.publish(qos1|retain, "$sync", "x")
		r.cutPower(1)
		r.resume(stored("d")).expect(publish|qos2|dup, text("t"), second, "second")
	})
}

// [5: 3.1.2-7, 3.1.2-8, 3.1.2-10, 3.1.2-14, 3.1.2-15, 3.14.4-3] [3: 3.1.2-8, 3.1.2-10, 3.1.2-16, 3.1.2-17, 3.14.4-3]
func TestWills(t *testing.T) {
	inBoth(t, func(r *rig) {
		watcher, will := r.client("watcher").subscribe("wills", 2), hello{id: "d"}.withWill("wills")
		r.connect(will).leave()
		watcher.quiet()
		r.connect(will).send(0xff)
		watcher.receive(0, "wills", "d")
		r.client("late").subscribe("wills", 0).quiet()
		will.willFlags = 0x30
		r.connect(will).drop()
		watcher.receive(qos2, "wills", "d")
		r.client("late").subscribe("wills", 0).receive(retain, "wills", "d")
		if r.version == 5 { // [5: 3.1.3-10]
			list := []any{userProperty, text("k"), text("1"), userProperty, text("k"), text("2"), messageExpiry, u32(9)}
			r.connect(hello{id: "d"}.withWill("wills", list...)).leave(0x04)
			watcher.receive(0, "wills", "d", list...)
		}
		watcher.quiet()
	})
}

// [5: 3.1.2-8, 3.1.3-9]
func TestWillDelay(t *testing.T) {
	in5(t, func(r *rig) {
		watcher, will := r.client("watcher").subscribe("wills", 0), stored("d").withWill("wills", willDelay, u32(30))
		comesAfter := func(seconds time.Duration) {
			r.t.Helper()
			time.Sleep(seconds*time.Second - 50*time.Millisecond)
			watcher.quiet()
			watcher.receive(0, "wills", "d")
		}
		r.connect(will).drop()
		comesAfter(30)
		r.resume(will).drop()
		time.Sleep(29 * time.Second)
		r.resume(will)
		r.resume(stored("d"))
		time.Sleep(time.Hour)
		watcher.quiet()
		r.resume(will).drop()
		r.client("d") // which ends the session
		watcher.receive(0, "wills", "d")
		r.connect(stored("d").withWill("wills", willDelay, u32(5000))).drop()
		comesAfter(600)
	})
}
