package ops

import (
	"os"
	"path/filepath"
	"testing"
)

// Unlike a PUT over HTTP, add_vhost grants nobody any permission.
func TestCLIAddVhost(t *testing.T) {
	t.Parallel()
	b := reserve(t)
	b.run("rabbitmqctl add_vhost $v --default-queue-type quorum --tags eu,prod --description", "Order flow")
	b.get("/vhosts/$v").is(`{"description":"Order flow","tags":["eu","prod"],"default_queue_type":"quorum"}`)
	b.get("/vhosts/$v/permissions").is(`[]`)
	b.run("rabbitmqctl list_vhosts").below("name").hasRow("$v").hasRow("/")
}

func TestCLIListQueues(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("empty", "with space")
	b.publish("", "with space", "1", "2")
	b.run("rabbitmqctl list_queues -p $v").below("name | messages").rows("empty | 0", "with space | 2")
}

// The tools show the counts of this moment, not sampled statistics.
func TestCLIListQueuesWithColumns(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.publish("", "q", "1", "2", "3")
	b.hold("q", 1)
	b.run("rabbitmqctl -q list_queues -p $v name messages_ready messages_unacknowledged consumers durable --no-table-headers").
		rows("q | 2 | 1 | 1 | true")
}

func TestCLIListQueuesAsJSON(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("a")
	b.create("/queues/$v/b", `{"durable":true,"arguments":{"x-queue-type":"quorum"}}`)
	b.publish("", "a", "1")
	b.run("rabbitmqctl list_queues --vhost $v name type messages durable --formatter json").json().hasOnly(
		`{"name":"a","type":"classic","messages":1,"durable":true}`, `{"name":"b","type":"quorum","durable":true}`)
}

func TestCLIListExchanges(t *testing.T) {
	b := parallelBox(t)
	b.create("/exchanges/$v/logs", `{"type":"fanout","durable":true}`)
	b.run("rabbitmqctl list_exchanges -p $v").below("name | type").hasRow("logs | fanout").hasRow(" | direct").hasRow("amq.topic | topic")
}

func TestCLIListBindings(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.bind("amq.topic", "q", "a.#")
	b.run("rabbitmqctl list_bindings -p $v").
		below("source_name | source_kind | destination_name | destination_kind | routing_key | arguments").
		rows(" | exchange | q | queue | q | []", "amq.topic | exchange | q | queue | a.# | []")
}

func TestCLIListConnections(t *testing.T) {
	b := parallelBox(t)
	b.addUser("").channel()
	b.await("/connections/username/$u", `[{"user":"$u"}]`)
	b.run("rabbitmqctl -q list_connections user vhost state channels").below("user | vhost | state | channels").hasRow("$u | $v | running | 1")
}

func TestCLIListConsumers(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.publish("", "q", "1", "2")
	b.hold("q", 2)
	b.run("rabbitmqctl -s list_consumers -p $v queue_name consumer_tag ack_required prefetch_count").rows("q | worker | true | 2")
}

func TestCLIPurgeQueue(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("purged", "kept")
	b.publish("", "purged", "1")
	b.publish("", "kept", "2")
	b.run("rabbitmqctl purge_queue purged -p $v")
	b.holds("purged")
	b.holds("kept", "2")
}

func TestCLISetPolicy(t *testing.T) {
	b := parallelBox(t)
	b.run(`rabbitmqctl set_policy -p $v --priority 3 --apply-to queues short ^jobs\.`, `{"max-length": 2}`)
	b.get("/policies/$v/short").is(`{"pattern":"^jobs\\.","apply-to":"queues","priority":3,"definition":{"max-length":2}}`)
	b.run("rabbitmqctl list_policies -p $v").below("vhost | name | pattern | apply-to | definition | priority").
		rows(`$v | short | ^jobs\. | queues | {"max-length":2} | 3`)
}

// Not parallel: it reads broker-wide lists.
func TestCLIExportDefinitions(t *testing.T) {
	b := newBox(t)
	b.furnish()
	file := filepath.Join(t.TempDir(), "backup.json")
	b.run("rabbitmqctl export_definitions", file)
	backup, err := os.ReadFile(file)
	must(t, err)
	reply{box: b, request: file, body: backup}.
		has(`{"name":"$v"}`, "vhosts").
		has(`{"name":"q","vhost":"$v","durable":true,"arguments":{"x-max-length":9}}`, "queues").
		has(`{"source":"x","vhost":"$v","destination":"q","destination_type":"queue","routing_key":"a.#"}`, "bindings").
		has(`{"name":"p","vhost":"$v","definition":{"message-ttl":600000}}`, "policies")
}

func TestCLIImportDefinitions(t *testing.T) {
	t.Parallel()
	m := newMigration(t)
	file := filepath.Join(t.TempDir(), "definitions.json")
	must(t, os.WriteFile(file, []byte(m.document), 0o644))
	m.admin.run("rabbitmqctl import_definitions", file)
	m.login("shop", "ops", "ops-pw").await("/queues/$v/payments.card/bindings", `[{"source":""},{"source":"payments"}]`)
	m.login("iot", "ops", "ops-pw").await("/bindings/$v/e/amq.topic/q/telemetry", `[{"routing_key":"sensors.#"}]`)
	m.login("shop", "shop-app", "shop-app-pw").publish("payments", "card", "payment 1")
	equal(t, "body", string(m.login("shop", "shop-worker", "shop-worker-pw").take("payments.card").Body), "payment 1")
}

// Scripts tell a mistake in the command line (64) from a refusal by the broker.
func TestCLIExitCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, line string
		code       int
	}{
		{"unknown_column", "rabbitmqctl list_queues queueName messages_ready messages_unacknowledged", 64},
		{"unknown_vhost", "rabbitmqctl set_permissions -p $v-not $u .* .* .*", 69},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := parallelBox(t)
			b.addUser("")
			b.fails(c.code, c.line)
		})
	}
}

func TestCLIListOneQueue(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("jobs", "other", "messages")
	b.publish("", "jobs", "1", "2")
	b.run("rabbitmqctl list_queues -p $v jobs messages_ready messages_unacknowledged").
		below("name | messages_ready | messages_unacknowledged").rows("jobs | 2 | 0")
	b.run("rabbitmqctl -s -p $v list_queues messages").rows("2", "0", "0") // a column wins
}

func TestCLIFormatters(t *testing.T) {
	b := parallelBox(t)
	b.create("/queues/$v/q", `{"durable":true,"arguments":{"x-max-length":5,"x-queue-type":"classic"}}`)
	b.run(`rabbitmqctl set_policy -p $v p ^q {"max-length":3}`)
	const list = "rabbitmqctl list_queues -p $v name,arguments policy effective_policy_definition --formatter "
	equal(t, "table", b.run(list+"table").stdout, b.expand("Timeout: 60.0 seconds ...\nListing queues for vhost $v ...\n"+
		"name\targuments\tpolicy\teffective_policy_definition\n"+
		`q	[{"x-max-length",5},{"x-queue-type","classic"}]	p	[{<<"max-length">>, 3}]`+"\n"))
	b.run(list + "json").json().is(`[{"arguments":[["x-max-length","long",5],["x-queue-type","longstr","classic"]],
		"effective_policy_definition":[["max-length",3]]}]`)
	b.run("rabbitmqctl list_queues -p $v --formatter csv").rows(`"name","messages"`, `"q","0"`)
	b.run("rabbitmqctl list_queues -p $v --formatter pretty_table").says("| q    | 0        |")
}

func TestCLINamesStayText(t *testing.T) {
	b := parallelBox(t)
	const name = "=a\tb\x1b[2J"
	b.addQueues(name)
	b.run("rabbitmqctl -s list_queues -p $v").rows(`=a\tb\x1b[2J | 0`)
	b.run("rabbitmqctl -s list_queues -p $v --formatter csv").rows(`"'=a\tb\x1b[2J","0"`)
	b.run("rabbitmqadmin -V $v list queues").omits("\x1b")
	b.run("rabbitmqctl delete_queue -p $v", name).omits("\x1b")
	b.fails(64, "rabbitmqctl delete_queue -p $v", name).omits("\x1b")
}

func TestCLIOddNamesReachOnlyTheirObject(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("contents")
	b.fails(64, "rabbitmqctl purge_queue -p $v", "").says("empty")
	for _, name := range []string{"..", ".", "a/b?c#d %2F{vhost}"} {
		b.run("rabbitmqadmin -V $v declare queue", "name="+name)
		b.run("rabbitmqctl -s list_queues -p $v name").rows("contents", name)
		b.run("rabbitmqctl delete_queue -p $v", name)
	}
}

func TestCLIDeleteQueue(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	b.publish("", "q", "1")
	b.fails(69, "rabbitmqctl delete_queue -p $v q --if-empty").says("not empty")
	b.run("rabbitmqctl delete_queue -p $v q --if-unused").says("deleted with 1 ready messages")
	b.absent("/queues/$v/q")
}

// A column that the API did not fill would be printed empty or as 0.
func TestCLIColumnsAreFilled(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("")
	b.addQueues("q")
	b.publish("", "q", "1", "22", "333")
	user.hold("q", 1)
	b.run("rabbitmqctl -s list_queues -p $v state type exclusive message_bytes message_bytes_ready message_bytes_unacknowledged").
		rows("running | classic | false | 6 | 5 | 1")
	b.run("rabbitmqctl list_channels --formatter json user pid connection number confirm consumer_count messages_unacknowledged prefetch_count").json().
		has(`{"user":"$u","pid":"<string>","connection":"<string>","number":1,"confirm":false,"consumer_count":1,"messages_unacknowledged":1,"prefetch_count":1}`)
	b.run("rabbitmqctl list_connections --formatter json user peer_host peer_port protocol frame_max auth_mechanism").json().
		has(`{"user":"$u","peer_host":"127.0.0.1","peer_port":"<positive>","protocol":"<string>","frame_max":"<positive>","auth_mechanism":"PLAIN"}`)
	b.run("rabbitmqctl list_consumers -p $v --formatter json").json().is(`[{"queue_name":"q","channel_pid":"<string>","active":true}]`)
	b.run("rabbitmq-queues quorum_status -p $v q --formatter json").json().is(`[{"name":"q","leader":"<string>"}]`)
}

func TestCLIVhostMetadata(t *testing.T) {
	t.Parallel()
	b := reserve(t)
	b.fails(65, "rabbitmqctl update_vhost_metadata $v --description none")
	b.run("rabbitmqctl add_vhost $v --description first --default-queue-type quorum")
	b.run("rabbitmqctl add_vhost $v")
	b.run("rabbitmqctl set_vhost_tags $v a b")
	b.run("rabbitmqctl list_vhosts name description tags default_queue_type").hasRow("$v | first | [a, b] | quorum")
	b.run("rabbitmqctl update_vhost_metadata $v --description second")
	b.get("/vhosts/$v").is(`{"description":"second","tags":["a","b"],"default_queue_type":"quorum"}`)
	b.run("rabbitmqctl delete_vhost $v")
	b.absent("/vhosts/$v")
}

func TestCLIOperatorPoliciesAndParameters(t *testing.T) {
	b := parallelBox(t)
	b.run(`rabbitmqctl set_operator_policy -p $v --apply-to queues --priority -1 cap . {"max-length":3}`)
	b.run("rabbitmqctl -s list_operator_policies -p $v").rows(`$v | cap | . | queues | {"max-length":3} | -1`)
	b.run("rabbitmqctl clear_operator_policy -p $v cap")
	b.absent("/operator-policies/$v/cap")
	b.run(`rabbitmqctl set_parameter -p $v vhost-limits limits {"max-queues":7}`)
	b.run("rabbitmqctl -s list_parameters -p $v").rows(`vhost-limits | limits | {"max-queues":7}`)
	b.run("rabbitmqctl clear_parameter -p $v vhost-limits limits")
	b.run(`rabbitmqctl set_global_parameter $v "eu"`)
	b.run("rabbitmqctl list_global_parameters").hasRow(`$v | "eu"`)
	b.run("rabbitmqctl clear_global_parameter $v")
	b.absent("/global-parameters/$v")
}

func TestCLIDefinitionsThroughPipes(t *testing.T) {
	t.Parallel()
	from, to := ownBroker(t), ownBroker(t)
	from.addQueues("moved")
	to.runWithInput("\ufeff"+from.run("rabbitmqctl export_definitions -").stdout, "rabbitmqctl import_definitions").exits(0)
	to.get("/queues/$v/moved")
	to.runWithInput("{\n\"queues\": [,]}", "rabbitmqctl import_definitions").exits(65).says("line 2")
	to.runWithInput("", "rabbitmqctl import_definitions").exits(65)
}
