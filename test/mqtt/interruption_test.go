package mqtt_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// [5: 4.3.3-7]
func TestAMessageOfQoS2ThatWasSentDoesNotExpire(t *testing.T) {
	forSeeds(t, func(r *rig, seed uint64) {
		h := stored("d")
		h.properties = append(h.properties, receiveMaximum, u16(1), aliasMaximum, u16(1))
		c, modern := r.connect(h).subscribe("t", 2, subscriptionID, 7), *r
		modern.version = 5
		pub := modern.client("pub")
		pub.publish(0, "t", "makes the alias")
		c.next()
		pub.publish(qos2, "t", "sent", messageExpiry, u32(5))
		pub.publish(qos2, "t", "never sent", messageExpiry, u32(5))
		pub.publish(qos1, "t", "next")
		id := c.receive(qos2, map[int]string{4: "t", 5: ""}[r.version], "sent", subscriptionID, 7, messageExpiry, u32(5), alias, u16(1))
		c.drop()
		time.Sleep(time.Minute)
		for range 2 {
			c = r.resume(stored("d"))
			c.expect(publish|qos2|dup, text("t"), id, props{subscriptionID, 7, messageExpiry, u32(0)}, "sent")
			c.quiet()
			r.cutPower(seed)
		}
		c = r.resume(stored("d"))
		c.next()
		c.send(pubrec, id)
		c.expect(pubrel, id)
		c.send(pubcomp, id)
		if p := c.next(); !bytes.HasSuffix(p, []byte("next")) {
			r.t.Fatalf("got %q, want the next message", p)
		}
	}, "mqtt.prefetch = 1")
}

// The client would take a later message with that identifier for a repeat.
func TestTheIdentifierOfADroppedMessageIsReleased(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.setPolicy(`{"max-length":1}`)
		c, pub := r.connect(stored("d")).subscribe("t", 2), r.client("pub")
		pub.publish(qos2, "t", "dropped")
		id := c.receive(qos2, "t", "dropped")
		c.drop()
		pub.publish(qos2, "t", "kept")
		c = r.resume(stored("d"))
		c.expect(pubrel, id)
		c.receive(qos2, "t", "kept")
	})
}

func TestARefusalThatWasNeverHeardIsNotTakenForSuccess(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.setPolicy(`{"max-length":1,"overflow":"reject-publish"}`)
		r.connect(stored("d")).subscribe("t", 1).leave()
		pub := r.connect(stored("pub"))
		resume := r.holdSyncs()
		pub.send(publish|qos1, text("t"), u16(8), props{}, "fits")
		pub.send(publish|qos2, text("t"), u16(9), props{}, "refused")
		pub.drop()
		resume()
		synctest.Wait()
		c := r.resume(stored("d"))
		c.receive(qos1, "t", "fits")
		pub = r.resume(stored("pub"))
		pub.send(publish|qos2|dup, text("t"), u16(9), props{}, "refused")
		pub.expect(pubrec, u16(9))
		c.receive(qos1, "t", "refused")
	})
}

func TestARefusalIsNotTakenForSuccessAfterAPowerCut(t *testing.T) {
	for seed := range uint64(8) {
		inBoth(t, func(r *rig) {
			r.setPolicy(`{"max-length":1,"overflow":"reject-publish"}`)
			r.connect(stored("d")).subscribe("t", 1).leave()
			pub := r.connect(stored("pub"))
			pub.publish(qos1, "t", "fits")
			pub.send(publish|qos2, text("t"), u16(9), props{}, "refused")
			synctest.Wait()
			r.cutPower(seed)
			r.setPolicy(`{"max-length":2}`)
			pub = r.resume(stored("pub"))
			pub.send(publish|qos2|dup, text("t"), u16(9), props{}, "refused")
			pub.expect(pubrec, u16(9))
			c := r.resume(stored("d"))
			c.next()
			if p := c.next(); !bytes.HasSuffix(p, []byte("refused")) {
				r.t.Fatalf("got %q, want the message that was published again", p)
			}
		})
	}
}

func TestAWillThatCannotBeRetainedIsStillPublished(t *testing.T) {
	inBoth(t, func(r *rig) {
		watcher, h := r.client("watcher").subscribe("wills", 0), hello{id: "d", willFlags: 0x20}.withWill("wills")
		watcher.publish(qos1|retain, "a", strings.Repeat("x", 700))
		r.connect(h).drop()
		watcher.receive(0, "wills", "d")
		r.client("late").subscribe("wills", 0).quiet()
	}, "mqtt.max_retained_size = 1000")
}

func TestSubscribingAgainAndAgainCannotFillTheBroker(t *testing.T) {
	inBoth(t, func(r *rig) {
		payload := strings.Repeat("x", 700)
		r.client("pub").publish(qos1|retain, "t", payload)
		c := r.client("d")
		for range 20 {
			c.send(puback, c.subscribe("t", 1).receive(qos1|retain, "t", payload))
		}
		c.send(subscribe, u16(99), props{}, strings.Repeat("\x00\x01t\x01", 100))
		c.expectPrefix(suback, u16(99))
		p := c.next()
		if len(p) > 0 && p[0] == publish|qos1|retain {
			p = c.next()
		}
		if r.version == 5 && !bytes.HasPrefix(p, []byte{disconnect, 0x97}) || r.version != 5 && p != nil {
			r.t.Fatalf("got %.50q, want to be disconnected", p)
		}
	}, "mqtt.max_retained_size = 1000", "mqtt.prefetch = 1")
}

// [5: 4.4.0-2]
func TestWhatAClientRefusesIsNotSentAgain(t *testing.T) {
	in5(t, func(r *rig) {
		c, pub := r.connect(stored("d")).subscribe("t", 2), r.client("pub")
		for flags, answer := range map[int]int{qos1: puback, qos2: pubrec} {
			pub.publish(flags, "t", "x")
			c.send(answer, c.receive(flags, "t", "x"), 0x80)
		}
		c.leave()
		c = r.resume(stored("d"))
		pub.publish(qos1, "t", "next")
		c.receive(qos1, "t", "next")
	})
}

// [5: 3.8.4-4] [3: 3.8.4-3]
func TestReplacingASubscriptionLosesNothingThatWaits(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, pub := r.client("d").subscribe("t", 1), r.client("pub")
		pub.publish(qos1, "t", "sent")
		pub.publish(qos1, "t", "waiting")
		id := c.receive(qos1, "t", "sent")
		c.subscribe("t", 2).send(puback, id)
		c.receive(qos1, "t", "waiting")
	}, "mqtt.prefetch = 1")
}
