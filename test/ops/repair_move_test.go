package ops

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// addDeadLetters has some messages of the queue "work" die into the queue "dead".
func (b box) addDeadLetters(bodies ...string) {
	b.t.Helper()
	b.addQueues("dead")
	b.create("/queues/$v/work", `{"durable":true,"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`)
	b.bind("amq.direct", "work", "job")
	ch := b.channel()
	for _, body := range bodies {
		must(b.t, confirm(ch, "amq.direct", "job", amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent}))
		d, _, err := ch.Get("work", false)
		must(b.t, err)
		must(b.t, d.Reject(false))
	}
	b.await("/queues/$v/dead", fmt.Sprintf(`{"messages":%d}`, len(bodies)))
}

func TestReplayGoesOnlyToTheQueueOfDeath(t *testing.T) {
	b := parallelBox(t)
	b.addDeadLetters("a", "b")
	b.addQueues("bystander")
	b.bind("amq.direct", "bystander", "job")
	b.publish("", "dead", "stray")
	b.operate(200, "dead", "browse", `{"limit":1}`).is(`{"messages":[{"deaths":[
		{"queue":"work","reason":"rejected","count":1,"time":"<positive>","exchange":"amq.direct","routing_keys":["job"]}]}]}`)
	b.run("warren queue browse -p $v dead").says("rejected in work (1)")

	b.run("warren queue replay -p $v dead --reason rejected --limit 1").says("Replayed 1 message.")
	d := b.take("work")
	equal(t, "the replayed message", []string{string(d.Body), d.Exchange, d.RoutingKey}, []string{"a", "amq.direct", "job"})
	b.fails(69, "warren queue replay -p $v dead --all").says("Replayed 1 message.").says("1 message with no queue to go back to")
	b.holds("work", "b")
	b.holds("dead", "stray")
	b.holds("bystander")
}

func TestMoveStopsAtAFullQueue(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.create("/queues/$v/small", `{"durable":true,"arguments":{"x-max-length":2}}`)
	b.stock("q", 4, numberedBody)
	b.run("warren queue move -p $v q q --body 0")
	b.fails(65, "warren queue move -p $v q absent --all").says("no queue 'absent'")
	b.fails(69, "warren queue move -p $v q small --all").says("2 messages for which the destination is full")
	b.holds("small", "1", "2")
	b.holds("q", "3", "0")
}

func TestDeletingNeedsAClearSelector(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.stock("q", 3, numberedBody)
	for _, flags := range [][]string{
		{}, {"--id", ""}, {"--body", ""}, {"--header", ""}, {"--all", "--body", "1"}, {"--all", "--limit", "0"}, {"--body", "1", "--body", "2"}, {"--all", "extra"},
	} {
		b.fails(64, "warren queue delete -p $v q", flags...)
	}
	for _, body := range []string{``, `{"ids":[]}`, `{"body":""}`, `{"all":true,"dryrun":true}`, `{"all":true,"destination":"q"}`, `{"statuses":["ready"],"routingkey":"k"}`} {
		b.operate(400, "q", "delete", body)
	}
	b.run("warren queue delete -p $v q --body 1").says("Deleted 1 message.")
	b.holds("q", "0", "2")
}

func TestRepairOfDelayedMessages(t *testing.T) {
	b := parallelBox(t)
	b.create("/exchanges/$v/later", `{"type":"x-delayed-message","durable":true,"arguments":{"x-delayed-type":"fanout"}}`)
	b.addQueues("q", "aside")
	b.bind("later", "q", "")
	b.run("warren queue browse -p $v --exchange later").says("0 delayed")
	ch := b.channel()
	for _, body := range []string{"early", "moved", "deleted", "left"} {
		must(t, confirm(ch, "later", "", amqp.Publishing{Body: []byte(body), Headers: amqp.Table{"x-delay": 3_600_000}}))
	}
	b.run("warren queue replay -p $v --exchange later --body early")
	b.run("warren queue move -p $v --exchange later aside --body moved")
	b.run("warren queue delete -p $v --exchange later --body deleted")
	r := b.expect(200, "POST /warren/exchanges/$v/later/browse", "").is(`{"messages":[{"payload":"left","status":"delayed"}]}`)
	equal(t, "the delay", r.at("messages", 0, "due_at").(float64)-r.at("messages", 0, "arrived_at").(float64), 3_600_000)
	b.get("/exchanges/$v/later").is(`{"messages_delayed":1}`)
	b.holds("q", "early")
	b.holds("aside", "moved")
}

func TestReleaseOfAStuckConsumer(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.stock("q", 2, numberedBody)
	ch, _ := b.hold("q", 2)
	cancelled := ch.NotifyCancel(make(chan string, 1))
	b.fails(69, "warren queue delete -p $v q --all").says("2 messages held by a consumer")
	b.fails(64, "warren queue release -p $v q")
	b.fails(65, "warren queue release -p $v q --connection absent")
	b.run("warren queue release -p $v q --consumer other").says("Released 0 messages.")
	connection := b.get("/queues/$v/q").text("consumer_details", 0, "channel_details", "connection_name")
	b.run("warren queue release -p $v q --consumer worker --channel 1 --connection", connection).says("Released 2 messages.")
	equal(t, "the cancelled consumer", receive(t, "cancel", cancelled), "worker")
	b.holds("q", "0", "1")
}

func TestRepairNeedsTheRightsOfAClient(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q", "to")
	b.publish("", "q", "a")
	user := b.addUser("management")
	const edit = `{"set":{"x-max-length":0}}`
	for _, c := range []struct{ operation, body, needs string }{
		{"browse", `{}`, "r"}, {"export", `{}`, "r"}, {"delete", `{"all":true}`, "r"}, {"release", `{"all":true}`, "r"},
		{"replay", `{"all":true}`, "rw"}, {"move", `{"all":true,"destination":"to"}`, "rw"}, {"import", `{"payload":"b"}`, "w"},
		{"edit", edit, "cr"}, {"edit", `{"set":{"x-dead-letter-exchange":"amq.fanout"}}`, "w"},
	} {
		for _, lacking := range c.needs {
			rights := map[rune]string{'c': ".*", 'w': ".*", 'r': ".*"}
			rights[lacking] = "^$"
			b.permit(rights['c'], rights['w'], rights['r'])
			user.operate(401, "q", c.operation, c.body)
		}
	}
	b.permit("^$", "^$", "^q$")
	user.shows("q", `{}`, "a")
	user.expect(401, "POST /warren/dry-run/queues/$v/q/edit", edit)
	user.expect(401, "POST /warren/exchanges/$v/amq.topic/browse", "")
	user.expect(401, "PUT /warren/dry-run/policies/$v/p", `{"pattern":".","definition":{"max-length":0}}`)
	user.expect(401, "GET /warren/queues/%2F/q/settings", "")
	user.fails(77, "warren queue move -p $v q to --all --url", user.url())

	b.permit(".*", ".*", ".*")
	must(t, errorOf(b.channel().QueueDeclare("private", false, false, true, false, nil)))
	user.operate(400, "private", "browse", `{}`)
	b.operate(200, "private", "browse", `{}`)
	b.holds("q", "a")
	b.holds("to")
}

func TestARepairStreamsItsProgress(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.stock("q", 1000, numberedBody)
	request, err := http.NewRequest(http.MethodPost, b.expand(b.url()+"/api/warren/queues/$v/q/delete"), strings.NewReader(`{"all":true}`))
	must(t, err)
	request.Header.Set("Accept", "application/jsonl")
	r, err := b.roundTrip(request)
	must(t, err)
	lines := bytes.Split(bytes.TrimSpace(r.body), []byte("\n"))
	r.body = lines[0]
	r.is(`{"total":1000,"scanned":"<positive>","finished":false}`)
	r.body = lines[len(lines)-1]
	r.is(`{"scanned":1000,"done":1000,"finished":true}`)
}
