package mqtt_test

import (
	"bytes"
	"strings"
	"testing"
	"time"
)

// [5: 3.1.0-1] [3: 3.1.0-1]
func TestFirstPacketMustBeConnect(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.dial()
		c.send(pingreq)
		c.expectEnd()
		c = r.dial()
		time.Sleep(10 * time.Second)
		c.expectEnd()
	})
}

// [5: 3.1.2-1, 3.1.2-2] [3: 3.1.2-1, 3.1.2-2]
func TestProtocolNameAndLevel(t *testing.T) {
	inVersion(t, 4, func(r *rig) {
		c := r.dial()
		c.send(connect, text("MQTX"), 4, 2, u16(0), text("d"))
		c.expectEnd()
		for _, level := range []int{0, 3, 6} {
			c = r.dial()
			c.send(connect, text("MQTT"), level, 2, u16(0), text("d"))
			c.expectRefused(1, 0)
		}
	})
}

func TestVersion31(t *testing.T) {
	inVersion(t, 3, func(r *rig) {
		r.greet(hello{}).expectRefused(2, 0)
		c := r.connect(stored("d"))
		c.send(subscribe|dup, u16(1), text("t"), 1)
		c.expect(suback, u16(1), 1)
		c.leave()
		r.client("pub").publish(qos1, "t", "kept")
		r.connect(stored("d")).receive(qos1, "t", "kept") // it has no flag for a session that is present
	})
}

// [5: 3.1.2-3, 3.1.2-9, 3.1.2-11 to -13, 3.1.2-16 to -19, 3.1.3-1, 3.1.3-3, 3.1.3-4, 3.1.3-11, 3.1.3-12, 3.1.4-1, 3.2.2-6, 3.2.2-7]
// [3: 3.1.2-3, 3.1.2-9, 3.1.2-11, 3.1.2-13 to -15, 3.1.2-18 to -21, 3.1.3-1, 3.1.3-3, 3.1.3-4, 3.1.3-10, 3.1.3-11, 3.1.4-1, 3.2.2-6]
func TestMalformedConnect(t *testing.T) {
	inBoth(t, func(r *rig) {
		will := []any{text("d"), props{}, text("t"), text("")}
		for _, c := range []struct {
			flags   int
			payload []any
		}{
			{0x03, []any{text("d")}}, {0x06, []any{text("d")}}, {0x0a, []any{text("d")}}, {0x22, []any{text("d")}}, {0x1e, will}, {0x02, will},
			{0x82, []any{text("d")}}, {0xc2, []any{text("d"), text("u")}}, {0x02, nil}, {0x02, []any{text("\xff")}},
			{0x02, []any{text("d"), text("u")}}, {0x82, []any{text("d"), text("u"), text("p")}}, {0x82, []any{text("d"), text("\xff")}},
			{0x82, []any{text("d"), text("\x00")}}, {0x06, []any{text("d"), props{}, text("\xff"), text("")}},
		} {
			client := r.dial()
			client.send(connect, text("MQTT"), r.version, c.flags, u16(0), props{}, c.payload)
			client.expectRefused(0, 0x81)
		}
		r.greet(hello{id: "d"}.withWill("a/#")).expectRefused(0, 0x90)
		r.greet(hello{id: "d"}.withWill(strings.Repeat("t", 256))).expectRefused(0, 0x90)
	})
}

// [3: 3.1.2-22] 5.0 allows it, so there it is only a wrong login.
func TestAPasswordWithNoUser(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.dial()
		c.send(connect, text("MQTT"), r.version, 0x42, u16(0), props{}, text("d"), text("guest"))
		c.expectRefused(0, 0x86)
	})
}

// [5: 3.2.2-6, 3.2.2-7] [3: 3.2.2-4, 3.2.2-5]
func TestARefusalDoesNotTellOfASession(t *testing.T) {
	inBoth(t, func(r *rig) {
		h := stored("d")
		r.connect(h).leave()
		h.user = "nobody"
		r.greet(h).expectRefused(4, 0x86)
		r.resume(stored("d"))
	})
}

// [5: 3.1.2-28, 3.1.2-29, 3.1.4-5, 3.2.0-2, 3.2.2-1, 3.2.2-19, 3.14.0-1, 4.12.0-6] [3: 3.1.4-4]
func TestConnack(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.greet(hello{id: "d", properties: props{0x17, 0, 0x19, 0}})
		c.expect(connack, 0, 0, props{packetSize, u32(16 << 20), aliasMaximum, u16(16)})
		c.send(publish|qos1, text("nobody"), u16(1), props{})
		c.expect(puback, u16(1), only5{0x10})
		c.quiet()
		c = r.greet(hello{id: "d", user: "nobody", properties: props{packetSize, u32(20)}})
		c.expect(connack, 0, map[int]int{4: 4, 5: 0x86}[r.version], props{})
		c.expectEnd()
	})
}

// [5: 4.12.0-1]
func TestConnectProperties(t *testing.T) {
	in5(t, func(r *rig) {
		for reason, lists := range map[int][]props{
			0x81: {{alias, u16(1)}, {0x7f, 0}, {sessionExpiry, 1}},
			0x82: {{receiveMaximum, u16(0)}, {packetSize, u32(0)}, {0x17, 2}, {sessionExpiry, u32(1), sessionExpiry, u32(1)}, {0x16, text("data")}},
			0x8c: {{0x15, text("SCRAM-SHA-1")}},
		} {
			for _, list := range lists {
				r.greet(hello{id: "d", properties: list}).expectRefused(0, reason)
			}
		}
	})
}

// [5: 3.1.3-5 to -8, 3.2.2-16] [3: 3.1.3-5 to -9]
func TestClientIdentifiers(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.client("0123456789abcdefghijKLM")
		r.client(strings.Repeat("é", 116)).subscribe("t", 0)
		r.greet(hello{id: strings.Repeat("x", 234)}).expectRefused(2, 0x85)
		first, second := r.client(""), r.client("")
		first.quiet()
		second.quiet()
		if r.version != 5 {
			r.greet(stored("")).expectRefused(2, 0)
			return
		}
		_, id, _ := bytes.Cut(r.greet(stored("")).expectPrefix(connack, 0, 0), []byte{assignedID, 0})
		r.resume(stored(string(id[1:])))
	})
}

// [5: 3.1.4-6, 3.2.0-1] [3: 3.1.4-5, 3.2.0-1]
func TestPacketsBehindConnect(t *testing.T) {
	inBoth(t, func(r *rig) {
		watcher := r.client("watcher").subscribe("t", 0)
		pipelined := func(login ...any) *client {
			c := r.dial()
			_, _ = c.conn.Write(append(r.frame(connect, text("MQTT"), r.version, login), r.frame(publish, text("t"), props{}, "early")...))
			return c
		}
		pipelined(0xc2, u16(0), props{}, text("d"), text("guest"), text("wrong")).expectRefused(4, 0x86)
		watcher.quiet()
		pipelined(0x02, u16(0), props{}, text("d")).expectPrefix(connack, 0, 0)
		watcher.receive(0, "t", "early")
	})
}

// [5: 3.1.4-3] [3: 3.1.4-2]
func TestTakeover(t *testing.T) {
	inBoth(t, func(r *rig) {
		watcher, old := r.client("watcher").subscribe("wills", 0), r.connect(hello{id: "d"}.withWill("wills")).subscribe("t", 0)
		r.greet(hello{id: "d", user: "nobody"}).expectRefused(4, 0x86)
		old.quiet()
		successor := r.client("d").subscribe("u", 0)
		old.expectClosed(0x8e)
		watcher.receive(0, "wills", "d")
		watcher.publish(0, "t", "for the old session")
		successor.quiet()
	})
}

func TestManyClientsWithOneIdentifier(t *testing.T) {
	inVersion(t, 4, func(r *rig) {
		var all []*client
		for range 20 {
			all = append(all, r.greet(stored("d")))
		}
		time.Sleep(time.Second)
		if left := len(r.node.Broker.Clients()); left != 1 {
			r.t.Fatalf("%d of %d are connected", left, len(all))
		}
		r.wantQueues(1)
	})
}

// [5: 3.1.2-22, 3.2.2-22, 3.12.4-1] [3: 3.1.2-24, 3.12.4-1]
func TestKeepAlive(t *testing.T) {
	inBoth(t, func(r *rig) {
		watcher, c := r.client("watcher").subscribe("wills", 0), r.connect(hello{id: "d", keepAlive: 10}.withWill("wills"))
		time.Sleep(14 * time.Second)
		c.send(pingreq)
		c.expect(pingresp)
		time.Sleep(14950 * time.Millisecond)
		c.quiet()
		c.expectClosed(0x8d)
		watcher.receive(0, "wills", "d")
		time.Sleep(time.Hour)
		watcher.quiet() // it has none
	})
}

// Each closes its own connection and no other: [5: 4.13.1-1] [3: 4.8.0-1].
func TestBadPackets(t *testing.T) {
	cases := []struct {
		why    string
		reason int
		packet []any
	}{
		{"a second CONNECT [3.1.0-2]", 0x82, []any{connect, text("MQTT"), 4, 2, u16(0), text("d")}},
		{"a server's packet", 0x82, []any{suback, u16(1), 0}},
		{"type 0", 0x82, []any{0}},
		{"AUTH with no method", 0x82, []any{0xf0}},
		{"flags [5: 2.1.3-1] [3: 2.2.2-2]", 0x81, []any{pingreq | 1}},
		{"flags of PUBREL [3.6.1-1]", 0x81, []any{0x60, u16(1)}},
		{"flags of SUBSCRIBE [3.8.1-1]", 0x81, []any{0x80, u16(1), props{}, text("t"), 0}},
		{"flags of UNSUBSCRIBE [3.10.1-1]", 0x81, []any{0xa0, u16(1), props{}, text("t")}},
		{"flags of DISCONNECT [3.14.1-1]", 0x81, []any{disconnect | 1}},
		{"PINGREQ with a body", 0x81, []any{pingreq, 0}},
		{"QoS 3 [3.3.1-4]", 0x81, []any{publish | 6, text("t"), u16(1), props{}}},
		{"DUP at QoS 0 [3.3.1-2]", 0x81, []any{publish | dup, text("t"), props{}}},
		{"a surrogate [5: 1.5.4-1] [3: 1.5.3-1]", 0x81, []any{publish, text("\xed\xa0\x80"), props{}}},
		{"a null [5: 1.5.4-2] [3: 1.5.3-2]", 0x81, []any{publish, text("a\x00"), props{}}},
		{"a filter that is not UTF-8 [3.8.3-1]", 0x81, []any{subscribe, u16(1), props{}, text("\xff"), 0}},
		{"one to drop that is not [3.10.3-1]", 0x81, []any{unsubscribe, u16(1), props{}, text("\xff")}},
		{"a null in a filter [4.7.3-2]", 0x81, []any{subscribe, u16(1), props{}, text("a\x00"), 0}},
		{"SUBSCRIBE with identifier 0", 0x82, []any{subscribe, u16(0), props{}, text("t"), 0}},
		{"UNSUBSCRIBE with identifier 0", 0x82, []any{unsubscribe, u16(0), props{}, text("t")}},
		{"flags of PUBACK", 0x81, []any{puback | 2, u16(1)}},
		{"5: flags of AUTH [3.15.1-1]", 0x81, []any{0xf1}},
		{"5: a response topic that is not UTF-8 [3.3.2-13]", 0x81, []any{publish, text("t"), props{responseTopic, text("\xff")}}},
		{"5: a content type that is not [3.3.2-19]", 0x81, []any{publish, text("t"), props{contentType, text("\xff")}}},
		{"a wildcard [3.3.2-2]", 0x90, []any{publish, text("a/+"), props{}}},
		{"no topic [4.7.3-1]", 0x82, []any{publish, text(""), props{}}},
		{"a long topic", 0x90, []any{publish, text(strings.Repeat("t", 256)), props{}}},
		{"a topic beyond the packet", 0x81, []any{publish, u16(9), "t"}},
		{"identifier 0 [5: 2.2.1-3] [3: 2.3.1-1]", 0x82, []any{publish | qos1, text("t"), u16(0), props{}}},
		{"no filter [5: 3.8.3-2] [3: 3.8.3-3]", 0x82, []any{subscribe, u16(1), props{}}},
		{"no filter to drop [3.10.3-2]", 0x82, []any{unsubscribe, u16(1), props{}}},
		{"reserved options [5: 3.8.3-5] [3: 3-8.3-4]", 0x81, []any{subscribe, u16(1), props{}, text("t"), 0x40}},
		{"a subscription of QoS 3", 0x82, []any{subscribe, u16(1), props{}, text("t"), 3}},
		{"# inside [5: 4.7.1-1] [3: 4.7.1-2]", 0x81, []any{subscribe, u16(1), props{}, text("a/#/b"), 0}},
		{"+ in a word [5: 4.7.1-2] [3: 4.7.1-3]", 0x81, []any{subscribe, u16(1), props{}, text("a+"), 0}},
		{"an empty filter [4.7.3-1]", 0x81, []any{subscribe, u16(1), props{}, text(""), 0}},
		{"a share with no name [5: 4.8.2-1]", 0x81, []any{subscribe, u16(1), props{}, text("$share//t"), 0}},
		{"a share with no filter [5: 4.8.2-2]", 0x81, []any{subscribe, u16(1), props{}, text("$share/g"), 0}},
		{"a share with a wildcard [5: 4.8.2-2]", 0x81, []any{subscribe, u16(1), props{}, text("$share/+/t"), 0}},
		{"too large [5: 3.2.2-15]", 0x95, []any{publish, text("t"), props{}, strings.Repeat("x", 2000)}},
		{"5: No Local on a share [3.8.3-4]", 0x82, []any{subscribe, u16(1), props{}, text("$share/g/t"), 4}},
		{"5: retain handling 3", 0x82, []any{subscribe, u16(1), props{}, text("t"), 0x30}},
		{"5: subscription identifier 0", 0x82, []any{subscribe, u16(1), props{subscriptionID, 0}, text("t"), 0}},
		{"5: publishing one [3.3.4-6]", 0x82, []any{publish, text("t"), props{subscriptionID, 1}}},
		{"5: alias 0 [3.3.2-8]", 0x94, []any{publish, text("t"), props{alias, u16(0)}}},
		{"5: alias 17 [3.3.2-9]", 0x94, []any{publish, text("t"), props{alias, u16(17)}}},
		{"5: an unknown alias", 0x82, []any{publish, text(""), props{alias, u16(1)}}},
		{"5: a wildcard to respond to [3.3.2-14]", 0x82, []any{publish, text("t"), props{responseTopic, text("#")}}},
		{"5: a bad pair [1.5.7-1]", 0x81, []any{publish, text("t"), props{userProperty, text("k"), text("\xff")}}},
		{"5: too many pairs", 0x97, []any{publish, text("t"), props{strings.Repeat("\x26\x00\x00\x00\x00", 129)}}},
		{"5: a late expiry interval", 0x82, []any{disconnect, 0, props{sessionExpiry, u32(1)}}},
	}
	inBoth(t, func(r *rig) {
		bystander := r.client("bystander").subscribe("#", 0)
		for _, bad := range cases {
			if r.version == 5 || !strings.HasPrefix(bad.why, "5:") {
				r.t.Log(bad.why)
				c := r.client("d")
				c.send(bad.packet...)
				c.expectClosed(bad.reason)
			}
		}
		c := r.client("d")
		_, _ = c.conn.Write([]byte("\x30\xff\xff\xff\xff"))
		c.expectClosed(0x81)
		bystander.quiet()
	}, "mqtt.max_packet_size_authenticated = 1000")
}

func TestTheLongestTopic(t *testing.T) {
	in5(t, func(r *rig) {
		topic := strings.Repeat("t", 255)
		c := r.client("d").subscribe(topic, 0)
		c.publish(0, topic, "x")
		c.receive(0, topic, "x")
		c.send(publish|qos1, text(strings.Repeat("t", 65535)), u16(9), props{})
		c.expect(puback, u16(9), 0x90)
		c.send(publish, text(topic+"t"), props{})
		if why := c.expectPrefix(disconnect, 0x90); !bytes.Contains(why, []byte("256 bytes, and the limit is 255")) {
			r.t.Fatalf("the reason is %q", why)
		}
	})
}

// [5: 1.5.5-1]
func TestLengthsAreAsShortAsCanBe(t *testing.T) {
	in5(t, func(r *rig) {
		c := r.client("d").subscribe("t", 0)
		c.quiet()
		for _, length := range []int{127, 128, 16383, 16384} {
			payload := strings.Repeat("x", length-4)
			before := c.received.Load()
			c.publish(0, "t", payload)
			c.receive(0, "t", payload)
			if after := c.received.Load(); int(after-before) != len(r.frame(publish, text("t"), props{}, payload)) {
				r.t.Fatalf("a packet of length %d took %d bytes", length, after-before)
			}
		}
	})
}

func TestPacketsInPieces(t *testing.T) {
	inBoth(t, func(r *rig) {
		c, payload := r.client("d").subscribe("t", 0), strings.Repeat("x", 200)
		for _, b := range r.frame(publish, text("t"), props{}, payload) {
			_, _ = c.conn.Write([]byte{b})
		}
		c.receive(0, "t", payload)
		payload = strings.Repeat("large", 400_000)
		c.publish(0, "t", payload)
		c.receive(0, "t", payload)
	})
}

func TestShutdownIsAnnounced(t *testing.T) {
	inBoth(t, func(r *rig) {
		c := r.client("d")
		r.stop()
		c.expectClosed(0x8b)
	})
}
