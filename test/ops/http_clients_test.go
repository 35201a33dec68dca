package ops

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// What particular tools rely on.

func TestHTTPCollectorReadsQueue(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-max-length":3}}`)
	b.publish("", "q", "dropped", "a", "bb", "ccc")
	b.hold("q", 1)
	// Counts are live, so this does not wait.
	b.get("/queues/$v/q").is(`{"messages":3,"messages_ready":2,"messages_unacknowledged":1,"messages_persistent":0,
		"message_bytes":6,"message_bytes_ready":5,"message_bytes_unacknowledged":1,"message_bytes_persistent":0,
		"consumers":1,"consumer_utilisation":0,"memory":"<positive>","policy":null,"exclusive_consumer_tag":null,
		"messages_parked":0,"messages_dropped":{"maxlen":1},"oldest_message_age_ms":"<number>"}`)
	b.get("/vhosts/$v").is(`{"messages":3,"messages_ready":2,"recv_oct":"<positive>","message_stats":{"publish":4,"deliver_get":1}}`)
}

func TestHTTPNServiceBusStarts(t *testing.T) {
	b := parallelBox(t)
	b.get("/overview").is(`{"rabbitmq_version":"4.2.5","disable_stats":false}`)
	b.get("/feature-flags").has(`{"name":"stream_queue","state":"enabled"}`).has(`{"name":"quorum_queue","state":"enabled"}`)
	b.addQueues("classic")
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	b.get("/queues/$v/q").is(`{"type":"quorum","delivery_limit":20,"effective_policy_definition":{}}`)
	b.create("/policies/$v/p", `{"pattern":".*","apply-to":"quorum_queues","definition":{"delivery-limit":-1}}`)
	b.get("/queues/$v/q").is(`{"policy":"p","delivery_limit":"unlimited","effective_policy_definition":{"delivery-limit":-1}}`)
	b.get("/queues/$v/classic").is(`{"type":"classic","policy":null,"effective_policy_definition":{}}`)
}

func TestHTTPBindingWithTildeAndArguments(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	must(t, b.channel().QueueBind("q", "a~b", "amq.topic", false, amqp.Table{"n": int32(1), "m": "~"}))
	const want = `{"source":"amq.topic","routing_key":"a~b","arguments":{"n":1,"m":"~"}}`
	key := b.get("/bindings/$v").has(want).text(1, "properties_key")
	export := b.get("/definitions/$v").has(want, "bindings")
	b.remove("/bindings/$v/e/amq.topic/q/q/" + url.PathEscape(key))
	b.expect(204, "POST /definitions/$v", string(export.body))
	b.get("/bindings/$v/e/amq.topic/q/q/" + url.PathEscape(key)).is(want)
}

func TestHTTPNamesThatLookLikePaths(t *testing.T) {
	checkNames(t, "..", ".", "a//b", "<b>&\"", "{name}", "detailed")
}

func TestHTTPSortAndColumnsFollowPaths(t *testing.T) {
	b := parallelBox(t)
	for name, limit := range map[string]int{"a": 100, "b": 20, "c": 3} {
		b.create("/queues/$v/"+name, fmt.Sprintf(`{"arguments":{"x-max-length":%d}}`, limit))
	}
	b.publish("", "a", "1", "2")
	b.publish("", "c", "1")
	b.hold("c", 0)
	exactly := func(path, want string) { equal(t, path, b.get(path).json(), b.parse(want)) }
	exactly("/queues/$v?sort=message_stats.publish&columns=name", `[{"name":"b"},{"name":"c"},{"name":"a"}]`)
	exactly("/queues/$v?sort=arguments.x-max-length&sort_reverse=true&columns=arguments.x-max-length,arguments.none,message_stats.confirm",
		`[{"arguments":{"x-max-length":100},"message_stats":{}},{"arguments":{"x-max-length":20}},{"arguments":{"x-max-length":3},"message_stats":{}}]`)
	exactly("/queues/$v/c?columns=consumer_details.queue.name,name.x", `{"consumer_details":[{"queue":{"name":"c"}}],"name":{}}`)
	b.get("/queues/$v?page=1&page_size=1&sort=messages&sort_reverse=true&columns=name").is(`{"items":[{"name":"a"}],"page_count":3}`)
	b.get("/queues/$v?page=1&name=B").is(`{"items":[{"name":"b"}],"total_count":3}`)
	b.expect(400, "GET /queues/$v?page=1&use_regex=true&name=(", "")
	b.expect(400, "GET /queues/$v?page=1&page_size=501", "").is(`{"error":"invalid_pagination_parameters"}`)
}

func TestHTTPSamples(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	const sample = `{"sample":0,"timestamp":"<positive>"}`
	b.get("/queues/$v/q?lengths_age=5&lengths_incr=5").is(`{"messages_details":{"rate":0,"avg":0,"avg_rate":0,"samples":[` + sample + `,` + sample + `]}}`)
	b.expect(400, "GET /overview?lengths_age=2000000000&lengths_incr=1", "")
}

func TestHTTPGetOutcomes(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("dead")
	b.create("/queues/$v/q", `{"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`)
	b.publish("", "q", "first", "second")
	b.expect(400, "POST /queues/$v/q/get", `{"count":1,"ackmode":"ack","encoding":"auto"}`)
	b.expect(200, "POST /queues/$v/q/get", `{"count":"1","ackmode":"reject_requeue_false","encoding":"base64","truncate":3}`).
		is(`[{"payload":"Zmly","payload_bytes":5}]`)
	b.expect(200, "POST /queues/$v/dead/get", `{"count":9,"ackmode":"reject_requeue_true","encoding":"auto"}`).
		is(`[{"payload":"first","properties":{"headers":{"x-death":[{"reason":"rejected","time":"<positive>"}]}}}]`)
	b.holds("dead", "first")
	b.holds("q", "second")
}

func TestHTTPPublishRefusals(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"arguments":{"x-max-length":1,"x-overflow":"reject-publish"}}`)
	publish := func(status int, key, properties string) {
		t.Helper()
		b.expect(status, "POST /exchanges/$v//publish", fmt.Sprintf(`{"routing_key":%q,"properties":%s,"payload":"AP8=","payload_encoding":"base64"}`, key, properties))
	}
	long := strings.Repeat("x", 256)
	for _, properties := range []string{
		`{"priority":256}`, `{"expiration":"soon"}`, `{"user_id":"other"}`, `{"message_id":"` + long + `"}`,
		`{"headers":{"h":"` + strings.Repeat(long, 512) + `"}}`,
	} {
		publish(400, "q", properties)
	}
	publish(400, long, `{}`)
	publish(200, "q", `[]`)
	publish(400, "q", `{}`) // it is full
	b.holds("q", "\x00\xff")
}
