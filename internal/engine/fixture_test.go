package engine_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/journal"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
	"github.com/warren/warren/internal/wire"
)

// The directories under testdata/format-N were written by the first version
// with that format, and never change. Both writing and reading run under
// synctest, whose clock always starts at the same date.

var storedWrite = flag.Bool("write-fixture", false, "write the data directories of a new format version to testdata")

func TestFormat1Opens(t *testing.T) {
	for name, crashed := range map[string]bool{"stopped": false, "killed": true} {
		t.Run(name, func(t *testing.T) {
			dir, files := filepath.Join("testdata", "format-1", name), map[string][]byte{}
			entries, err := os.ReadDir(dir)
			storedMust(t, err)
			for _, entry := range entries {
				files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
				storedMust(t, err)
			}
			synctest.Test(t, func(t *testing.T) { storedVerify(t, storedDisk(t, files), crashed) })
		})
	}
}

// TestWriteFixture also shows, on every run, that today's code reads what it writes.
func TestWriteFixture(t *testing.T) {
	var killed, stopped map[string][]byte
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		b := storedOpen(t, disk)
		b.populate("early")
		storedMust(t, b.engine.Checkpoint())
		b.populate("late") // the same again, for the journal
		time.Sleep(time.Second)
		killed = storedFiles(t, disk)
		b.stop()
		stopped = storedFiles(t, disk)
	})
	delete(killed, "reserve")
	for name, contents := range killed {
		if _, ok := journal.ParseFileName(name); ok { // most of the zero fill can go
			killed[name] = contents[:min(len(contents), len(bytes.TrimRight(contents, "\x00"))+64)]
		}
	}
	synctest.Test(t, func(t *testing.T) { storedVerify(t, storedDisk(t, killed), true) })
	synctest.Test(t, func(t *testing.T) { storedVerify(t, storedDisk(t, stopped), false) })
	if !*storedWrite || t.Failed() {
		return
	}
	root := filepath.Join("testdata", fmt.Sprint("format-", checkpoint.FormatVersion))
	storedMust(t, os.Mkdir(root, 0o755)) // which refuses a format that has its fixture
	for dir, files := range map[string]map[string][]byte{"stopped": stopped, "killed": killed} {
		storedMust(t, os.Mkdir(filepath.Join(root, dir), 0o755))
		for name, contents := range files {
			storedMust(t, os.WriteFile(filepath.Join(root, dir, name), contents, 0o644))
		}
	}
}

// storedDefinitions are a vhost with a user of the same name.
func storedDefinitions(v string) engine.Definitions {
	policy := func(operator bool, key, value string) *catalog.Policy {
		return &catalog.Policy{
			VHost: v, Name: "p", Operator: operator, Pattern: "^plain$", ApplyTo: "queues", Priority: 3,
			Definition: map[string]json.RawMessage{key: json.RawMessage(value)},
		}
	}
	d := engine.Definitions{
		Settings: []catalog.Setting{
			&catalog.VHostSettings{Name: v, Description: "a fixture", Tags: []string{"t"}, DefaultQueueType: "classic", Protected: true, Limits: catalog.Limits{catalog.MaxQueues: 50}},
			&catalog.Permission{VHost: v, User: v, Configure: "^c", Write: "^w", Read: "^r"},
			&catalog.TopicPermission{VHost: v, User: v, Exchange: "topic", Write: "^{username}", Read: ".*"},
			&catalog.Parameter{VHost: v, Component: "shovel", Name: "s", Value: json.RawMessage(`{"a":1}`)},
			policy(false, "max-length", "100"), policy(true, "max-length-bytes", "5000"),
			&catalog.User{
				Name: v, Tags: []string{"monitoring"}, Limits: catalog.Limits{catalog.MaxChannels: 9},
				HashingAlgorithm: broker.SHA256, PasswordHash: broker.HashPassword(broker.SHA256, "secret"),
			},
		},
		Exchanges: []record.Exchange{
			{Name: "direct", Type: "direct", Arguments: table(catalog.AlternateExchange, "fanout")},
			{Name: "fanout", Type: "fanout"},
			{Name: "topic", Type: "topic", AutoDelete: true},
			{Name: "headers", Type: "headers"},
			{Name: "hash", Type: "x-consistent-hash", Internal: true},
			{Name: "deleted", Type: "fanout"},
			{Name: "later", Type: catalog.DelayedType, Arguments: table("x-delayed-type", "fanout", "x-message-deduplication", true, "x-cache-size", 10)},
		},
		Queues: []record.Queue{
			{Name: "plain"}, {Name: "left"}, {Name: "right", AutoDelete: true}, {Name: "deleted"},
			{Name: "ranked", Arguments: table("x-max-priority", 5, "x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")},
			{Name: "timed", Arguments: table("x-message-ttl", 7_200_000)},
			{Name: "counted", Arguments: table("x-queue-type", "quorum", "x-delivery-limit", 2)},
			{Name: "dead"}, {Name: "due"},
			{Name: "once", Arguments: table("x-message-deduplication", true)},
			{Name: "retried", Arguments: table("x-delayed-retry-type", "all", "x-delayed-retry-min", 3_600_000)},
		},
		Bindings: []record.Binding{
			{Source: "fanout", Destination: "left"}, {Source: "fanout", Destination: "right"}, {Source: "later", Destination: "due"},
			{Source: "direct", Key: "k", Destination: "plain"}, {Source: "direct", Key: "unbound", Destination: "plain"},
			{Source: "topic", Key: "a.#", Destination: "hash", ToExchange: true}, {Source: "hash", Key: "1", Destination: "plain"},
			{Source: "headers", Destination: "plain", Arguments: table("x-match", "all", "colour", "red")},
		},
	}
	for i := range d.Exchanges {
		d.Exchanges[i].VHost, d.Exchanges[i].Durable = v, true
	}
	for i := range d.Queues {
		d.Queues[i].VHost, d.Queues[i].Durable = v, true
	}
	for i := range d.Bindings {
		d.Bindings[i].VHost = v
	}
	return d
}

func storedColoured(colour string) wire.Properties {
	return storedPersistent().With(wire.ContentType, []byte("text/plain")).With(wire.Headers, table("colour", colour))
}

// storedOnce has an id, and is delayed by an hour where that is possible.
func storedOnce() wire.Properties {
	return storedPersistent().With(wire.Headers, table("x-deduplication-header", "id", "x-delay", 3_600_000))
}

func (b *storedBroker) populate(vhost string) {
	t, removed := b.t, &catalog.User{Name: "removed"}
	d := storedDefinitions(vhost)
	d.Settings = append(d.Settings, removed)
	storedMust(t, b.broker.Define(d))
	_, err := b.broker.Undefine(removed.Key())
	storedMust(t, err)
	b.enter(vhost)
	b.publish("deleted", "gone")
	_, err = b.client.DeleteQueue("deleted", engine.Conditions{}, true)
	storedMust(t, err)
	storedMust(t, b.client.DeleteExchange("deleted", false, true))
	storedMust(t, b.client.Unbind(record.Binding{Source: "direct", Key: "unbound", Destination: "plain"}, true))

	settleNext := func(name string, outcome queue.Outcome) {
		d, _ := b.get(name, false)
		b.ch.Settle(d.Tag, false, outcome, 0)
	}
	b.publish("plain", "1", "2", "3", "4", "5", "6")
	b.send("", "plain", wire.NoProperties(), "transient")
	b.publish("plain", "7")
	for range 3 {
		b.get("plain", false)
		settleNext("plain", queue.Ack)
	}
	b.send("fanout", "", storedColoured("blue"), "both")
	for _, priority := range []byte{1, 9, 0, 3} {
		b.send("", "ranked", storedPersistent().With(wire.Priority, []byte{priority}), fmt.Sprint("p", priority))
	}
	settleNext("ranked", queue.Reject)
	b.publish("timed", "two hours")
	b.send("", "timed", storedPersistent().With(wire.Expiration, []byte("3600000")), "one hour") // out of order, so it has a deadline
	b.send("later", "", storedOnce(), "delayed")
	b.send("", "once", storedOnce(), "original")
	b.publish("retried", "waiting")
	settleNext("retried", queue.Requeue)
	storedMust(t, b.client.EditQueue("dead", table("x-max-length", 7)))
	b.ch.Note(nil, "key", "of the vhost")
	b.ch.Note(b.engine.Catalog.VHost(vhost).Queue("dead"), "key", "of the queue")
	b.send("", "counted", wire.NoProperties(), "parked", "twice", "fresh")
	for range 5 {
		settleNext("counted", queue.Requeue)
	}
	storedMust(t, b.client.Sync())
}

func storedVerify(t *testing.T, disk *vfs.Mem, crashed bool) {
	if r := storedWantSound(t, disk); r.Queues != 20 || r.Messages != 36 {
		t.Errorf("the report is %+v", r)
	}
	b, vhosts := storedOpen(t, disk), []string{"early", "late"}
	defer b.stop()
	for _, v := range vhosts {
		b.enter(v)
		b.verifyDefinitions(v)
		b.verifyMessages(crashed)
	}
	for left := 2; left >= 0; left-- {
		for _, v := range vhosts {
			if b.enter(v); b.stats("timed").Ready.Messages != left {
				t.Errorf("after %d hours, timed has %+v", 2-left, b.stats("timed").Ready)
			}
			for _, name := range []string{"due", "retried"} {
				if ready := b.stats(name).Ready; ready.Messages != min(2-left, 1) {
					t.Errorf("after %d hours, %s has %+v", 2-left, name, ready)
				}
			}
		}
		time.Sleep(time.Hour + time.Minute)
	}
}

func (b *storedBroker) verifyDefinitions(v string) {
	t, c, d := b.t, b.engine.Catalog, storedDefinitions(v)
	for _, s := range d.Settings {
		found := catalog.Find(c, s)
		if u, ok := s.(*catalog.User); ok && found != nil {
			u.PasswordHash = found.(*catalog.User).PasswordHash // it is salted; the login below checks it
		}
		got, _ := json.Marshal(found)
		if want, _ := json.Marshal(s); !bytes.Equal(got, want) {
			t.Errorf("%v is %s, want %s", s.Key(), got, want)
		}
	}
	_, err := b.broker.Authenticate(t.Context(), v, "secret", netip.IPv6Loopback())
	storedMust(t, err)
	host := c.VHost(v)
	if c.Has((&catalog.User{Name: "removed"}).Key()) || host.Queue("deleted") != nil || host.Exchange("deleted") != nil || len(host.Bindings()) != len(d.Bindings)-1 {
		t.Error("something that was deleted is back")
	}
	for _, x := range d.Exchanges {
		if x.Name != "deleted" {
			storedMust(t, catalog.CompareExchanges(&x, host.Exchange(x.Name).Exchange).Err(host.Exchange(x.Name)))
		}
	}
	for _, q := range d.Queues {
		if q.Type = queue.TypeOf(q.Arguments, queue.Classic); q.Name != "deleted" {
			storedMust(t, queue.Compare(&q, host.Queue(q.Name).Queue.Queue).Err(host.Queue(q.Name)))
		}
	}
	if o := b.stats("plain").Options; o.MaxLength != 100 || o.MaxLengthBytes != 5000 {
		t.Errorf("the policies give %+v", o)
	}
	if o := b.stats("dead").Options; o.MaxLength != 7 {
		t.Errorf("the edit gives %+v", o)
	}
	for want, notes := range map[string][]*record.Note{"of the vhost": host.Notes(), "of the queue": host.Queue("dead").Notes()} {
		if len(notes) != 1 || notes[0].Key != "key" || notes[0].Value != want {
			t.Errorf("the notes %s are %v", want, notes)
		}
	}
}

func (b *storedBroker) verifyMessages(crashed bool) {
	t := b.t
	if s := b.stats("counted"); s.Parked != (queue.Depth{Messages: 1, Bytes: 6}) || s.Ready != (queue.Depth{Messages: 2, Bytes: 10}) {
		t.Errorf("counted has %+v parked and %+v ready", s.Parked, s.Ready)
	}
	if d, _ := b.get("counted", true); d.body != "twice" || !d.Redelivered || d.Returns != 2 {
		t.Errorf("counted gives %+v", d)
	}
	if d, _ := b.get("counted", true); d.body != "fresh" || d.Redelivered != crashed || d.Returns != 0 {
		t.Errorf("counted gives %+v", d)
	}
	for _, name := range []string{"left", "right"} {
		if d, _ := b.get(name, true); d.body != "both" || !slices.Equal(d.properties, storedColoured("blue")) {
			t.Errorf("%s gives %+v", name, d)
		}
	}
	if d, _ := b.get("dead", true); d.body != "p9" || !strings.Contains(string(d.properties), "rejected") {
		t.Errorf("dead gives %+v", d)
	}
	b.wantMessages("ranked", "p3", "p1", "p0")
	b.send("later", "", storedOnce(), "duplicate")
	b.send("", "once", storedOnce(), "duplicate")
	b.wantMessages("once", "original")

	b.send("direct", "k", storedPersistent(), "direct")
	b.send("direct", "unbound", storedPersistent(), "alternate")
	b.send("topic", "a.b", storedPersistent(), "hashed")
	b.send("headers", "", storedColoured("red"), "red")
	b.send("headers", "", storedColoured("blue"), "blue")
	b.wantMessages("plain", "1", "3", "5", "7", "direct", "hashed", "red")
	b.wantMessages("right", "alternate")
}
