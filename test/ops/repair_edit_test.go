package ops

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/admin"
)

func TestDryRunsComeTrue(t *testing.T) {
	const routed, absent, unbound = `,"x-dead-letter-exchange":"amq.fanout"`, `,"x-dead-letter-exchange":"absent"`, `,"x-dead-letter-exchange":"amq.direct"`
	const careful = `,"x-dead-letter-strategy":"at-least-once"`
	// The queue has 10 messages: 5 of 10 bytes, and 5 of 1 byte and a higher priority.
	for set, want := range map[string]admin.Loss{
		`"x-max-length":10`: {},
		`"x-max-length":3`:  {Messages: 7, ByLength: 7, Dropped: 7},
		`"x-max-length":3,"x-overflow":"reject-publish"`: {},
		`"x-max-length-bytes":3`:                         {Messages: 7, ByBytes: 7, Dropped: 7},
		`"x-max-length":9,"x-max-length-bytes":25`:       {Messages: 3, ByLength: 1, ByBytes: 2, Dropped: 3},
		`"x-message-ttl":3600000`:                        {},
		`"x-message-ttl":0,"x-max-length":1`:             {Messages: 10, ByTTL: 10, Dropped: 10},
		`"x-max-length":3` + routed:                      {Messages: 7, ByLength: 7, DeadLettered: 7},
		`"x-max-length":3` + absent:                      {Messages: 7, ByLength: 7, Dropped: 7},
		`"x-max-length":3` + absent + careful:            {Messages: 7, ByLength: 7, Parked: 7},
		`"x-message-ttl":0` + absent:                     {Messages: 10, ByTTL: 10, Parked: 10},
		`"x-message-ttl":0` + unbound:                    {Messages: 10, ByTTL: 10, Dropped: 10},
		`"x-message-ttl":0` + unbound + careful:          {Messages: 10, ByTTL: 10, Parked: 10},
		`"x-message-ttl":0,"x-dead-letter-exchange":""`:  {Messages: 10, ByTTL: 10, Dropped: 10},
	} {
		for _, r := range [][2]string{
			{"POST %s/queues/$v/q/edit", `{"set":{` + set + `}}`},
			{"PUT %s/policies/$v/p", `{"pattern":"^q$","definition":{` + strings.ReplaceAll(set, `"x-`, `"`) + `}}`},
		} {
			t.Run(r[1], func(t *testing.T) {
				b := parallelBox(t)
				b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-max-priority":1}}`)
				b.addQueues("dead")
				b.bind("amq.fanout", "dead", "")
				b.stock("q", 10, func(i int) amqp.Publishing {
					return amqp.Publishing{Priority: uint8(i % 2), Body: make([]byte, 10-i%2*9)}
				})

				var p admin.Preview
				must(t, json.Unmarshal(b.expect(200, fmt.Sprintf(r[0], "/warren/dry-run"), r[1]).body, &p))
				equal(t, "queues that change", len(p.Queues), 1)
				equal(t, "the loss", p.Queues[0].Loss, want)
				b.get("/queues/$v/q").is(`{"messages":10}`)

				b.do(fmt.Sprintf(r[0], map[bool]string{true: "/warren"}[strings.HasPrefix(r[0], "POST")]), r[1])
				b.await("/queues/$v/q", fmt.Sprintf(`{"messages":%d,"messages_parked":%d}`, 10-want.Messages, want.Parked))
				b.await("/queues/$v/dead", fmt.Sprintf(`{"messages":%d}`, want.DeadLettered))
				b.expect(200, fmt.Sprintf(r[0], "/warren/dry-run"), r[1]).is(`{"queues":[]}`)
			})
		}
	}
}

func TestEditKeepsMessagesAndOldClients(t *testing.T) {
	b := parallelBox(t)
	declared := amqp.Table{"x-max-length": 5, "x-message-ttl": time.Hour.Milliseconds()}
	must(t, errorOf(b.channel().QueueDeclare("q", true, false, false, false, declared)))
	b.stock("q", 5, numberedBody)
	b.run("warren queue edit -p $v q --set x-max-length=2 --dry-run").says("x-max-length: 5 -> 2 (argument)").
		says("loses 3 of its 5 ready messages: 3 by length; 3 dropped")
	b.run("warren queue edit -p $v q --dry-run --set x-max-lengt=1 --set max-length=1 --unset x-overflow --set x-expires=3600000").
		says("'x-max-lengt' has no effect in Warren; did you mean 'x-max-length'?").says("'max-length' has no effect as an argument").
		says("no argument 'x-overflow'").says("x-expires deletes it")
	b.fails(65, "warren queue edit -p $v q --set x-max-length=many")
	b.fails(65, "warren queue edit -p $v q --set x-queue-type=quorum").says("cannot be changed")
	b.fails(64, "warren queue edit -p $v q")

	b.run("warren queue edit -p $v q --set x-max-length=6 --set x-overflow=reject-publish --unset x-message-ttl")
	const edited = `{"x-max-length":6,"x-overflow":"reject-publish","x-queue-type":"classic"}`
	equal(t, "the arguments", encode(b.get("/queues/$v/q").at("arguments")), edited)
	equal(t, "the exported arguments", encode(b.get("/definitions/$v").at("queues", 0, "arguments")), edited)
	must(t, errorOf(b.channel().QueueDeclare("q", true, false, false, false, declared)))
	b.publish("", "q", "5")
	equal(t, "a publish past the new limit", confirm(b.channel(), "", "q", amqp.Publishing{}), errNacked)
	b.holds("q", "0", "1", "2", "3", "4", "5")
}

func TestDryRunForeseesTheExpiryOfAQueue(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.stock("q", 2, numberedBody)
	const policy = `{"pattern":"q","definition":{"expires":1}}`
	b.expect(200, "PUT /warren/dry-run/policies/$v/p", policy).is(`{"queues":[{"may_expire":true}]}`)
	b.create("/policies/$v/p", policy)
	b.await("/queues/$v", `[]`)
}

func TestEffectiveSettingsNameTheirSource(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-queue-type":"quorum","x-max-length":5,"x-max-length-bytes":900}}`)
	b.create("/policies/$v/p", `{"pattern":"q","definition":{"max-length":9,"message-ttl":50,"max-length-bytes":800}}`)
	b.create("/operator-policies/$v/cap", `{"pattern":"q","definition":{"message-ttl":60,"max-length-bytes":700}}`)
	b.get("/warren/queues/$v/q/settings").
		has(`{"name":"x-max-length","value":5,"source":"argument"}`).
		has(`{"name":"x-message-ttl","value":50,"source":"policy","policy":"p"}`).
		has(`{"name":"x-max-length-bytes","value":700,"source":"operator_policy","policy":"cap"}`).
		has(`{"name":"x-delivery-limit","value":20,"source":"default"}`).
		has(`{"name":"x-expires","value":null,"source":"default"}`)
	b.run("warren queue settings -p $v q").says("operator policy 'cap'")
	b.run("warren queue edit -p $v q --set x-max-length-bytes=1000").says("stays 700")
}

func TestPolicyDryRunOnTheCommandLine(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q", "other")
	b.stock("q", 10, numberedBody)
	b.run(`warren ctl set_policy -p $v --dry-run low ^q {"max-length":1}`).says("1 of the queues would change, and 9 messages would go").omits("other")
	b.run(`warren ctl set_operator_policy -p $v --dry-run --formatter json low ^q {"max-length":4}`).json().is(`{"queues":[{"loss":{"messages":6}}]}`)
	b.absent("/policies/$v/low")
	b.absent("/operator-policies/$v/low")
	b.expect(400, "PUT /warren/dry-run/policies/$v/p", `{"pattern":"(","definition":{"max-length":1}}`)

	b.run(`warren ctl set_policy -p $v --priority 1 high ^q {"max-length":100}`)
	b.run(`warren ctl set_policy -p $v low ^q {"max-length":2}`)
	b.run("warren ctl clear_policy -p $v --dry-run high").says("100 -> 2 (policy 'low')").says("8 messages would go")
	b.get("/queues/$v/q").is(`{"messages":10,"policy":"high"}`)
	if o := b.run("warren ctl clear_policy -p $v high"); !strings.Contains(o.stderr, "loses 8 of its 10") {
		t.Fatal(o)
	}
	b.await("/queues/$v/q", `{"messages":2}`)
}
