package mqtt_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// matches is the standard's rule, written for clarity.
func matches(filter, topic string) bool {
	if topic[0] == '$' && strings.ContainsAny(filter[:1], "+#") {
		return false
	}
	wanted, levels := strings.Split(filter, "/"), strings.Split(topic, "/")
	for i, want := range wanted {
		if want == "#" {
			return true
		} else if i == len(levels) || want != "+" && want != levels[i] {
			return false
		}
	}
	return len(wanted) == len(levels)
}

// paths returns all of up to three levels.
func paths(words ...string) (all []string) {
	for _, a := range words {
		all = append(all, a)
		for _, b := range words {
			all = append(all, a+"/"+b, a+"/"+b+"/a", a+"/"+b+"/")
		}
	}
	return slices.DeleteFunc(all, func(path string) bool { return path == "" || strings.Contains(path, "#/") })
}

// Live and retained. [5: 1.5.4-3, 3.3.2-3, 4.7.2-1, 4.7.3-4] [3: 1.5.3-3, 3.3.2-3, 4.7.2-1, 4.7.3-4]
func TestEveryFilterMatchesAsTheStandardSays(t *testing.T) {
	inVersion(t, 4, func(r *rig) {
		topics, pub := paths("a", "A", "", "*", "a.a", ".", "$a", "\ufeffa"), r.client("pub")
		filters, clients := paths("a", "", "*", "a.a", "$a", "+", "#"), map[string]*client{}
		for _, filter := range filters {
			clients[filter] = r.client(filter).subscribe(filter, 0)
		}
		for _, topic := range topics {
			pub.publish(retain, topic, "x")
		}
		for _, filter := range filters {
			c, want := clients[filter], slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !matches(filter, topic) })
			for _, topic := range want {
				c.receive(0, topic, "x")
			}
			c.subscribe(filter, 0)
			var got []string
			for range want {
				got = append(got, strings.TrimSuffix(string(c.expectPrefix(publish | retain)[2:]), "x"))
			}
			if c.quiet(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				r.t.Fatalf("%q is sent the retained messages of %q, want %q", filter, got, want)
			}
		}
	})
}

// [5: 2.2.1-2, 3.3.1-3, 3.3.4-1, 3.8.4-8, 4.3.1-1, 4.3.2-2] [3: 2.3.1-5, 3.3.1-3, 3.3.4-1, 3.8.4-6, 4.3.1-1]
func TestTheLowerQoSApplies(t *testing.T) {
	inBoth(t, func(r *rig) {
		pub := r.client("pub")
		for granted := range 3 {
			c := r.client("sub").subscribe("t", granted)
			for published := range 3 {
				pub.publish(published<<1, "t", "x")
				c.receive(min(granted, published)<<1, "t", "x")
			}
			for range 2 { // [5: 4.3.2-4, 4.3.2-5] [3: 4.3.2-2]
				pub.send(publish|qos1|dup, text("t"), u16(999), props{}, "again")
				pub.expect(puback, u16(999))
				c.receive(min(granted, 1)<<1, "t", "again")
			}
		}
	})
}

// [5: 2.2.1-5, 4.6.0-5, 4.6.0-6] [3: 2.3.1-6, 4.6.0-5, 4.6.0-6]
func TestOrderOfMessagesAndAnswers(t *testing.T) {
	inBoth(t, func(r *rig) {
		sub, pub := r.connect(stored("sub")).subscribe("t", 1), r.client("pub")
		var burst []byte
		for i := 1; i <= 600; i++ {
			burst = append(burst, r.frame(publish|qos1, text("t"), u16(i), props{}, fmt.Sprint(i))...)
		}
		_, _ = pub.conn.Write(burst)
		for i := 1; i <= 600; i++ {
			pub.expect(puback, u16(i))
			sub.send(puback, sub.receive(qos1, "t", fmt.Sprint(i)))
		}
	})
}

// [5: 4.3.3-8 to -12] [3: 4.3.3-2]
func TestQoS2IsTakenOnce(t *testing.T) {
	inBoth(t, func(r *rig) {
		sub, pub := r.client("sub").subscribe("t", 0), r.client("pub")
		for _, payload := range []string{"first", "second, with the same identifier"} {
			for _, flags := range []int{qos2, qos2 | dup} {
				pub.send(publish|flags, text("t"), u16(7), props{}, payload)
				pub.expect(pubrec, u16(7))
			}
			pub.send(pubrel, u16(7))
			pub.expect(pubcomp, u16(7))
			sub.receive(0, "t", payload)
			sub.quiet()
		}
		pub.send(pubrel, u16(7))
		pub.expect(pubcomp, u16(7), only5{0x92})
	})
}

// [5: 3.3.4-9, 3.3.4-10, 4.3.3-4, 4.4.0-2, 4.9.0-1 to -3]
func TestReceiveMaximum(t *testing.T) {
	in5(t, func(r *rig) {
		c, pub := r.connect(hello{id: "d", properties: props{receiveMaximum, u16(2)}}).subscribe("t", 2), r.client("pub")
		for _, payload := range "abcde" {
			pub.publish(qos2, "t", string(payload))
		}
		a, b := c.receive(qos2, "t", "a"), c.receive(qos2, "t", "b")
		for _, id := range []u16{a, b, a} {
			c.send(pubrec, id)
			c.expect(pubrel, id)
		}
		c.send(pingreq)
		c.expect(pingresp)
		c.quiet()
		c.send(pubcomp, a)
		c.send(pubrec, c.receive(qos2, "t", "c"), 0x80)
		c.receive(qos2, "t", "d")
		c.quiet()
	})
}

func TestQoS0TakesNoRoom(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, pub := r.client("d").subscribe("t", 1), r.client("pub")
		for range 5 {
			pub.publish(0, "t", "x")
			c.receive(0, "t", "x")
		}
	}, "mqtt.prefetch = 1")
}

// [5: 3.1.2-24, 3.1.2-25, 3.14.2-3]
func TestMaximumPacketSize(t *testing.T) {
	in5(t, func(r *rig) {
		c, pub := r.connect(hello{id: "d", properties: props{packetSize, u32(20), receiveMaximum, u16(1)}}).subscribe("t", 1), r.client("pub")
		pub.publish(qos1, "t", "13 bytes long")
		pub.publish(qos1, "t", "12 bytes fit")
		c.receive(qos1, "t", "12 bytes fit")
		r.client("d")
		c.expect(disconnect, 0x8e, 0)
	})
}

// [5: 3.3.2-4, 3.3.2-15 to -18, 3.3.2-20]
func TestPropertiesAreForwardedUnaltered(t *testing.T) {
	in5(t, func(r *rig) {
		long := text(strings.Repeat("x", 300))
		sub, pub := r.client("sub").subscribe("t", 0), r.client("pub")
		for _, list := range [][]any{
			{payloadFormat, 1, contentType, text("text/plain"), correlationData, text("id"), responseTopic, text("a.b/*"), userProperty, text("k"), text("")},
			{contentType, text(""), correlationData, text("")},
			{correlationData, text("\x00\xff")},
			{correlationData, long, responseTopic, long},
			{contentType, long},
			{userProperty, text("b"), text("1"), userProperty, text("a"), text("2"), userProperty, text("b"), text("3")},
			{userProperty, long, long, payloadFormat, 1},
			{userProperty, text("x-reply-to-topic"), text("v"), userProperty, text("BCC"), text("v")},
		} {
			pub.publish(retain, "t", "x", list...)
			sub.receive(0, "t", "x", list...)
			r.client("late").subscribe("t", 0).receive(retain, "t", "x", list...)
		}
	})
}

// [5: 3.3.2-5, 3.3.2-6]
func TestMessageExpiry(t *testing.T) {
	in5(t, func(r *rig) {
		r.connect(stored("d")).subscribe("t", 1).leave()
		pub := r.client("pub")
		pub.publish(qos1, "t", "lasting", messageExpiry, u32(60))
		pub.publish(qos1, "t", "brief", messageExpiry, u32(5))
		time.Sleep(10 * time.Second)
		c := r.resume(stored("d"))
		c.receive(qos1, "t", "lasting", messageExpiry, u32(50))
		c.quiet()
	})
}

// [5: 4.3.3-7, 4.3.3-13]
func TestExpiryDoesNotBreakOffAnExchange(t *testing.T) {
	in5(t, func(r *rig) {
		c, pub := r.connect(stored("d")).subscribe("t", 2), r.client("pub")
		var ids []u16
		for id := range u16(2) {
			pub.send(publish|qos2, text("t"), id+8, props{messageExpiry, u32(5)}, "x")
			pub.expect(pubrec, id+8)
			ids = append(ids, c.receive(qos2, "t", "x", messageExpiry, u32(5)))
		}
		time.Sleep(time.Minute)
		pub.send(pubrel, u16(8))
		pub.expect(pubcomp, u16(8))
		c.send(pubrec, ids[0])
		c.expect(pubrel, ids[0])
		c.send(pubcomp, ids[0])
		c = r.resume(stored("d"))
		c.expect(publish|qos2|dup, text("t"), ids[1], props{messageExpiry, u32(0)}, "x")
		c.send(pubrec, ids[1], 0x80)
		pub.publish(qos1, "t", "next")
		c.receive(qos1, "t", "next")
		c.quiet()
	})
}

// [5: 3.1.2-26, 3.1.2-27, 3.3.2-7, 3.3.2-11, 3.3.2-12]
func TestTopicAliases(t *testing.T) {
	in5(t, func(r *rig) {
		plain, aliased := r.client("plain").subscribe("#", 0), r.connect(hello{id: "aliased", properties: props{aliasMaximum, u16(1)}}).subscribe("#", 0)
		pub := r.connect(stored("pub"))
		for _, topic := range []string{"a", "", "b", ""} {
			pub.publish(0, topic, "x", alias, u16(16))
		}
		for _, topic := range "aabb" {
			plain.receive(0, string(topic), "x")
		}
		aliased.receive(0, "a", "x", alias, u16(1))
		aliased.receive(0, "", "x", alias, u16(1))
		aliased.receive(0, "b", "x")
		pub = r.resume(stored("pub"))
		pub.publish(0, "", "x", alias, u16(16))
		pub.expectClosed(0x82)
	})
}

func TestAFullQueueRefuses(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.setPolicy(`{"max-length":1,"overflow":"reject-publish"}`)
		r.connect(stored("d")).subscribe("t", 1).leave()
		pub := r.connect(stored("pub"))
		pub.publish(qos1, "t", "fits")
		if pub.send(publish|qos2, text("t"), u16(9), props{}, "does not"); r.version == 5 {
			pub.expect(pubrec, u16(9), 0x97)
		} else {
			pub.expectEnd()
		}
		c := r.resume(stored("d"))
		c.receive(qos1, "t", "fits")
		// [5: 4.3.3-9]
		pub = r.resume(stored("pub"))
		pub.send(publish|qos2|dup, text("t"), u16(9), props{}, "does now")
		pub.expect(pubrec, u16(9))
		c.receive(qos1, "t", "does now")
	})
}

func TestAStuckSubscriberHoldsUpNobody(t *testing.T) {
	inVersion(t, 4, func(r *rig) {
		r.connect(hello{id: "stuck", keepAlive: 60}).subscribe("t", 0) // it reads no more than its channel holds
		stuck := r.node.Broker.Clients()[0]
		sub, pub, payload := r.client("sub").subscribe("t", 0), r.client("pub"), strings.Repeat("x", 200)
		for range 5000 {
			pub.send(publish, text("t"), payload)
			sub.receive(0, "t", payload)
		}
		if _, sent := stuck.Traffic(); sent > 4000*200 {
			r.t.Fatalf("the stuck client has taken %d bytes", sent)
		}
		time.Sleep(95 * time.Second)
		r.wantQueues(1)
	})
}

func TestAPublisherThatReadsNoAnswersHoldsUpNobody(t *testing.T) {
	inVersion(t, 4, func(r *rig) {
		deaf, burst := r.client("deaf"), bytes.Repeat(r.frame(publish|qos1|retain, text("t"), u16(1), "x"), 80_000)
		written := make(chan error)
		go func() {
			_, err := deaf.conn.Write(bytes.Repeat(burst, 3))
			written <- err
		}()
		time.Sleep(time.Second)
		r.client("other").publish(qos1|retain, "u", "x")
		if <-written == nil {
			r.t.Fatal("the broker went on reading from a client that reads nothing")
		}
	})
}
