package mqtt_test

import (
	"testing"
	"time"

	"github.com/warren/warren/internal/catalog"
)

func TestAnonymousLogin(t *testing.T) {
	for _, c := range []struct {
		settings      []string
		local, remote bool
	}{
		{nil, true, false},
		{[]string{"loopback_users = none"}, true, false},
		{[]string{"anonymous_login_user = u", "anonymous_login_pass = secret"}, true, true},
		{[]string{"mqtt.default_user = u", "mqtt.default_pass = wrong"}, false, false},
		{[]string{"anonymous_login_user = guest"}, true, false},
		{[]string{"anonymous_login_user = none"}, false, false},
		{[]string{"mqtt.allow_anonymous = false"}, false, false},
	} {
		in5(t, func(r *rig) {
			r.t.Log(c.settings)
			r.addUser()
			for remote, admitted := range map[bool]bool{false: c.local, true: c.remote} {
				if r.remote = remote; admitted {
					r.client("d")
				} else {
					r.greet(hello{id: "d"}).expectRefused(4, 0x86)
				}
				r.connect(hello{id: "named", user: "/:u"})
			}
		}, c.settings...)
	}
}

// restrict adds the user u, with a topic permission.
func (r *rig) restrict(pattern string) {
	r.addUser()
	r.define(&catalog.TopicPermission{VHost: "/", User: "u", Exchange: "amq.topic", Write: pattern, Read: pattern})
}

// [3: 3.3.5-2]
func TestTopicPermissionsCoverRetainedMessagesAndWills(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.restrict(`^{client_id}\.`)
		watcher, own := r.client("watcher"), hello{id: "d", user: "u"}
		watcher.publish(retain, "private", "kept")
		watcher.subscribe("+/+", 0)

		c := r.connect(own.withWill("other/will"))
		c.send(publish|retain, text("other/state"), props{}, "x")
		c.expectClosed(0x87)
		r.client("late").subscribe("other/#", 0).quiet()
		for _, filter := range []text{"#", "$share/g/#"} {
			c = r.connect(own)
			c.send(subscribe, u16(1), props{}, filter, 0)
			c.expect(suback, u16(1), props{}, map[int]int{4: 0x80, 5: 0x87}[r.version])
			c.expectClosed(0x87)
		}
		r.connect(own.withWill("d/will")).subscribe("d/#", 0).drop()
		watcher.receive(0, "d/will", "d")
		watcher.quiet()
		r.wantQueues(2)
	})
}

func TestStayingConnectedAfterARefusal(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.restrict(`^mine`)
		watcher, c := r.client("watcher").subscribe("#", 0), r.connect(hello{id: "d", user: "u"})
		c.send(publish|qos1, text("theirs"), u16(1), props{}, "x")
		c.expect(puback, u16(1), only5{0x87})
		c.publish(qos1, "mine", "x")
		watcher.receive(0, "mine", "x")
	}, "mqtt.disconnect_on_unauthorized = false")
}

func TestASessionDoesNotLendItsPermissions(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.restrict(`^mine`)
		r.connect(stored("d")).subscribe("private", 1).leave()
		r.client("pub").publish(qos1, "private", "x")
		other := stored("d")
		other.user = "u"
		r.greet(other).expectRefused(5, 0x87)
		r.resume(stored("d")).receive(qos1, "private", "x")
	})
}

func TestAWillNeedsItsPermissionWhenItIsDue(t *testing.T) {
	in5(t, func(r *rig) {
		r.addUser()
		watcher, h := r.client("watcher").subscribe("#", 0), stored("d").withWill("wills", willDelay, u32(5))
		h.user = "u"
		c := r.connect(h)
		_, err := r.node.Broker.Undefine((&catalog.User{Name: "u"}).Key())
		r.must(err)
		c.expectClosed(0x98)
		time.Sleep(time.Minute)
		watcher.quiet()
		r.wantNotes(0)
	})
}

func TestAPublisherNeedsNoRightToAQueue(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.addUser()
		r.define(&catalog.Permission{VHost: "/", User: "u", Write: `^amq\.topic$`})
		h := stored("d")
		h.user = "u"
		r.connect(h).publish(qos2, "t", "x")
		r.wantQueues(0)
	})
}

func TestLimits(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.define(&catalog.VHostSettings{Name: "/", Limits: catalog.Limits{catalog.MaxConnections: 2, catalog.MaxQueues: 1}})
		r.client("a").subscribe("t", 0)
		c := r.client("b")
		c.send(subscribe, u16(1), props{}, text("t"), 0)
		c.expect(suback, u16(1), props{}, map[int]int{4: 0x80, 5: 0x97}[r.version])
		r.greet(hello{id: "c"}).expectRefused(3, 0x97)
	})
}

func TestAnAlarmPausesPublishersOnly(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.node.Broker.Engine.SetDiskFreeLimit(1 << 62)
		time.Sleep(5 * time.Second)
		pub := r.connect(hello{id: "pub", keepAlive: 10})
		pub.send(publish|qos1, text("t"), u16(1), props{}, "x")
		sub := r.client("sub").subscribe("t", 0)
		time.Sleep(time.Minute)
		pub.quiet()
		r.node.Broker.Engine.SetDiskFreeLimit(0)
		time.Sleep(5 * time.Second)
		sub.receive(0, "t", "x")
		pub.expect(puback, u16(1))
	})
}

func TestAWildcardForAnIdentifierOpensNoOtherTopics(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.restrict(`^devices\.{client_id}(\.|$)`)
		for id, filter := range map[string]text{"*": "devices/+/state", "#": "devices/#", "*.state": "devices/+/state"} {
			c := r.connect(hello{id: id, user: "u"})
			c.send(subscribe, u16(1), props{}, filter, 0)
			c.expect(suback, u16(1), props{}, map[int]int{4: 0x80, 5: 0x87}[r.version])
		}
	})
}

// What waits for a subscription that has ended is not covered by the check of those that are left.
func TestASessionDoesNotLendItsLeftovers(t *testing.T) {
	inBoth(t, func(r *rig) {
		r.restrict(`^mine`)
		pub := r.client("pub")
		pub.publish(qos1|retain, "private", "kept")
		c := r.connect(stored("d")).subscribe("mine", 1).subscribe("private", 1)
		c.receive(qos1|retain, "private", "kept")
		pub.publish(qos1, "private", "live")
		c.receive(qos1, "private", "live")
		c.unsubscribe("private")
		c.leave()
		pub.publish(qos1, "mine", "x")
		other := stored("d")
		other.user = "u"
		c = r.resume(other)
		c.receive(qos1, "mine", "x")
		c.quiet()
	})
}
