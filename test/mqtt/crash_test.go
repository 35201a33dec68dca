package mqtt_test

import (
	"fmt"
	"testing"
	"time"
)

func forSeeds(t *testing.T, test func(r *rig, seed uint64), settings ...string) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { inVersion(t, 4+int(seed%2), func(r *rig) { test(r, seed) }, settings...) })
	}
}

func TestAnswersWaitForTheDisk(t *testing.T) {
	inBoth(t, func(r *rig) {
		sub, pub := r.connect(stored("sub")).subscribe("t", 2), r.connect(stored("pub"))
		waits := func(c *client, request []any, answer ...any) {
			r.t.Helper()
			resume := r.holdSyncs()
			c.send(request...)
			c.quiet()
			sub.quiet()
			resume()
			c.expectPrefix(answer...)
		}
		waits(pub, []any{publish | qos2, text("t"), u16(1), props{}, "x"}, pubrec, u16(1))
		id := sub.receive(qos2, "t", "x")
		waits(pub, []any{pubrel, u16(1)}, pubcomp, u16(1))
		waits(sub, []any{pubrec, id}, pubrel, id)
		waits(pub, []any{publish | qos1 | retain, text("u"), u16(2), props{}, "x"}, puback, u16(2))
		waits(sub, []any{subscribe, u16(3), props{}, text("v"), 1}, suback, u16(3))
		waits(sub, []any{unsubscribe, u16(4), props{}, text("v")}, unsuback, u16(4))
		sub.subscribe("v", 0)
		resume := r.holdSyncs()
		pub.send(publish|qos1, text("v"), u16(5), props{}, "x")
		pub.quiet()
		resume()
		pub.expect(puback, u16(5))
	})
}

// The power goes after each step of both exchanges.
func TestQoS2ThroughPowerCuts(t *testing.T) {
	forSeeds(t, func(r *rig, seed uint64) {
		r.connect(stored("sub")).subscribe("t", 2).leave()
		pub := r.connect(stored("pub"))
		for _, flags := range []int{qos2, qos2 | dup} {
			pub.send(publish|flags, text("t"), u16(7), props{}, "once")
			pub.expect(pubrec, u16(7))
			r.cutPower(seed)
			pub = r.resume(stored("pub"))
		}
		pub.send(pubrel, u16(7))
		pub.expect(pubcomp, u16(7))
		r.cutPower(seed)

		id := r.resume(stored("sub")).receive(qos2|dup, "t", "once") // for all that the broker knows, it was sent before
		r.cutPower(seed)
		sub := r.resume(stored("sub"))
		sub.expect(publish|qos2|dup, text("t"), id, props{}, "once")
		sub.send(pubrec, id)
		sub.expect(pubrel, id)
		r.cutPower(seed)
		sub = r.resume(stored("sub"))
		sub.expect(pubrel, id)
		sub.send(pubcomp, id)
		sub.quiet()

		pub = r.resume(stored("pub"))
		pub.send(publish|qos2, text("t"), u16(7), props{}, "another")
		sub.receive(qos2, "t", "another")
	})
}

// A message that the publisher has to send again arrives once, whether or not the disk had it.
func TestPowerCutBeforeThePubrec(t *testing.T) {
	forSeeds(t, func(r *rig, seed uint64) {
		r.connect(stored("sub")).subscribe("t", 1).leave()
		pub, resume := r.connect(stored("pub")), r.holdSyncs()
		pub.send(publish|qos2, text("t"), u16(7), props{}, "once")
		pub.quiet()
		survivor := r.disk.Crash(seed)
		resume()
		r.stop()
		r.start(survivor)
		pub = r.resume(stored("pub"))
		pub.send(publish|qos2|dup, text("t"), u16(7), props{}, "once")
		pub.expect(pubrec, u16(7))
		sub := r.resume(stored("sub"))
		if p := sub.next(); p[0]&^dup != publish|qos1 {
			r.t.Fatalf("got %q, want the message", p)
		}
		sub.quiet()
	})
}

func TestRetainedMessagesThroughAPowerCut(t *testing.T) {
	forSeeds(t, func(r *rig, seed uint64) {
		pub := r.client("pub")
		pub.publish(qos1|retain, "a/b", "old")
		pub.publish(qos1|retain, "a/c", "cleared")
		r.stop() // so that these are in a manifest
		r.start(r.disk)
		pub = r.client("pub")
		pub.publish(qos2|retain, "a/b", "new", contentType, text("text/plain"))
		pub.publish(qos1|retain, "a/c", "")
		r.cutPower(seed)
		c := r.client("d").subscribe("a/+", 2)
		c.receive(qos2|retain, "a/b", "new", contentType, text("text/plain"))
		c.quiet()
	})
}

func TestWillsThroughAPowerCut(t *testing.T) {
	forSeeds(t, func(r *rig, seed uint64) {
		r.connect(stored("watcher")).subscribe("wills", 1).leave()
		will := func(h hello) hello {
			h.willFlags = 0x08
			return h.withWill("wills", willDelay, u32(30))
		}
		r.connect(will(stored("connected")))
		r.connect(will(stored("polite"))).leave()
		r.cutPower(seed)
		watcher := r.resume(stored("watcher"))
		if r.version == 5 {
			watcher.quiet()
			time.Sleep(30 * time.Second)
		}
		watcher.send(puback, watcher.receive(qos1, "wills", "connected"))
		watcher.leave()
		r.stop()
		r.start(r.disk)
		time.Sleep(time.Minute)
		r.resume(stored("watcher")).quiet()
	})
}
