package ops

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// stock publishes persistent messages to a queue, and waits until they are safe.
func (b box) stock(queue string, n int, message func(i int) amqp.Publishing) {
	b.t.Helper()
	ch := b.channel()
	must(b.t, ch.Tx())
	for i := range n {
		m := message(i)
		m.DeliveryMode = amqp.Persistent
		must(b.t, ch.Publish("", queue, false, false, m))
	}
	must(b.t, ch.TxCommit())
}

func numberedBody(i int) amqp.Publishing { return amqp.Publishing{Body: []byte(strconv.Itoa(i))} }

type browsed struct {
	Messages []struct{ ID, Payload string }
	Next     string
}

func (b box) operate(status int, queue, operation, body string) reply {
	b.t.Helper()
	return b.expect(status, "POST /warren/queues/$v/"+queue+"/"+operation, body)
}

func (b box) browse(queue, request string) (page browsed) {
	b.t.Helper()
	must(b.t, json.Unmarshal(b.operate(200, queue, "browse", request).body, &page))
	return page
}

// shows checks the bodies on a page, which are given with spaces between.
func (b box) shows(queue, request, want string) browsed {
	b.t.Helper()
	page := b.browse(queue, request)
	var bodies []string
	for _, m := range page.Messages {
		bodies = append(bodies, m.Payload)
	}
	equal(b.t, "browsing "+queue+" for "+request, strings.Join(bodies, " "), want)
	return page
}

func TestBrowsingLeavesNoTrace(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	b.publish("", "q", "a")
	for range 25 { // past the delivery limit
		b.shows("q", `{}`, "a")
	}
	b.run("warren queue export -p $v q")
	b.run("warren queue delete -p $v q --all --dry-run").says("1 message to delete")
	b.get("/queues/$v/q").is(`{"messages":1,"message_stats":{"deliver_get":0}}`)
	d := b.take("q")
	equal(t, "redelivered", d.Redelivered, false)
	equal(t, "x-delivery-count", d.Headers["x-delivery-count"], nil)
}

func TestBrowsePages(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-max-priority":2}}`)
	b.stock("q", 7, func(i int) amqp.Publishing {
		return amqp.Publishing{Priority: uint8(i % 3), Body: []byte(strconv.Itoa(i))}
	})
	page := b.shows("q", `{"limit":3}`, "2 5 1")
	b.shows("q", `{"limit":3,"offset":3}`, "4 0 3")
	b.shows("q", `{"offset":7}`, "")
	b.take("q") // a cursor stays where it is
	page = b.shows("q", `{"limit":3,"cursor":"`+page.Next+`"}`, "4 0 3")
	equal(t, "the last cursor", b.shows("q", `{"limit":1,"cursor":"`+page.Next+`"}`, "6").Next, "")

	b.addQueues("long")
	b.stock("long", 1200, numberedBody)
	o := b.run("warren queue browse -p $v long --json --offset 50 --limit 1100").says("--cursor 0.0.1150")
	equal(t, "lines", len(o.lines()), 1100)
}

func TestBrowseStatuses(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-delayed-retry-type":"all","x-delayed-retry-min":3600000,"x-dead-letter-exchange":"absent"}}`)
	b.stock("q", 4, numberedBody)
	ch := b.channel()
	for i := range 3 {
		d, _, err := ch.Get("q", false)
		if must(t, err); i < 2 {
			must(t, d.Reject(i == 0))
		}
	}
	b.await("/queues/$v/q", `{"messages":3,"message_bytes":3,"messages_ready":1,"messages_unacknowledged":1,"messages_delayed":1,"messages_parked":1}`)
	b.operate(200, "q", "browse", `{}`).is(`{"counts":{"ready":1,"unacknowledged":1,"delayed":1,"parked":1},"messages":[
		{"payload":"3","status":"ready"}, {"payload":"2","status":"unacknowledged"},
		{"payload":"0","status":"delayed","due_at":"<positive>","delivery_count":1}, {"payload":"1","status":"parked","parked_reason":"rejected"}]}`)
	b.shows("q", `{"statuses":["parked","ready"]}`, "3 1")

	b.operate(200, "q", "replay", `{"all":true}`).is(`{"done":2,"held":1,"no_target":1,"finished":true}`)
	b.holds("q", "3", "0", "1")
}

func TestBrowseSearches(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.bind("amq.topic", "q", "#")
	ch := b.channel()
	for key, m := range []amqp.Publishing{
		{Body: []byte("red-fox"), Headers: amqp.Table{"tenant": "acme", "try": int16(3)}},
		{Body: []byte("red-hen"), Headers: amqp.Table{"tenant": "zeta", "BCC": []any{"secret"}}, MessageId: "m"},
		{Body: []byte("ééé"), Headers: amqp.Table{"x-death": []any{1, amqp.Table{"time": "never"}}}},
	} {
		must(t, confirm(ch, "amq.topic", fmt.Sprint("k.", key), m))
	}
	for request, want := range map[string]string{
		`{"body":"red"}`: "red-fox red-hen", `{"routing_key":"k.1"}`: "red-hen", `{"routing_key":""}`: "", `{"message_id":"m"}`: "red-hen",
		`{"headers":{"tenant":null}}`: "red-fox red-hen", `{"headers":{"try":"3"}}`: "red-fox", `{"headers":{"tenant":"zeta"},"body":"fox"}`: "",
		`{"headers":{"BCC":null}}`: "", `{"offset":2,"truncate":3}`: "é",
	} {
		b.shows("q", request, want)
	}
	b.run("warren queue export -p $v q").omits("secret")
	for _, request := range []string{
		`{"limit":501}`, `{"offset":-1}`, `{"offset":1,"body":"x"}`, `{"cursor":"9.0.0"}`, `{"cursor":"0.0.1x"}`, `{"ids":["7"]}`, `{"statuses":["dead"]}`, `{"bdy":"x"}`,
	} {
		b.operate(400, "q", "browse", request)
	}
	b.operate(404, "absent", "browse", `{}`)
}

func TestBrowseOutputStaysText(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.bind("amq.fanout", "q", "")
	const hostile = "\x1b[2J\u009b\u202e\nrow"
	must(t, confirm(b.channel(), "amq.fanout", hostile, amqp.Publishing{Body: []byte(hostile), Headers: amqp.Table{
		"x-death": []any{amqp.Table{"queue": hostile, "reason": hostile}},
	}}))
	for command, lines := range map[string]int{"browse q": 2, "browse q --json": 1, "export q": 1, "edit q --dry-run --set x-dead-letter-exchange=\u202e\x1b": 3} {
		o := b.run("warren queue -p $v " + command).omits("\x1b").omits("\u009b").omits("\u202e")
		equal(t, "lines of "+command, len(o.lines()), lines)
	}
	b.fails(65, "warren queue browse -p $v", hostile).omits("\x1b")
}

func TestAnIDNeverMeansAnotherMessage(t *testing.T) {
	b := parallelBox(t)
	var ids []string
	for _, body := range []string{"old", "new"} {
		b.do("DELETE /queues/$v/q", "")
		b.addQueues("q")
		b.publish("", "q", body)
		ids = append(ids, b.browse("q", `{}`).Messages[0].ID)
	}
	b.fails(69, "warren queue delete -p $v q --id", ids[0]).says("1 message not found")
	b.shows("q", `{"ids":`+encode(ids)+`}`, "new")
}

func TestScatteredIDs(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q", "to")
	b.stock("q", 5000, numberedBody)
	var ids []string
	for _, offset := range []int{4999, 3, 4, 2500, 3} {
		ids = append(ids, b.browse("q", fmt.Sprintf(`{"offset":%d,"limit":1}`, offset)).Messages[0].ID)
	}
	page := b.shows("q", `{"limit":2,"ids":`+encode(ids)+`}`, "3 4")
	b.shows("q", `{"cursor":"`+page.Next+`","ids":`+encode(ids)+`}`, "2500 4999")
	b.run(strings.Join(slices.Concat([]string{"warren queue move -p $v q to"}, ids), " --id ")).says("Moved 4 messages.")
	b.holds("to", "3", "4", "2500", "4999")
	b.get("/queues/$v/q").is(`{"messages":4996}`)
}
