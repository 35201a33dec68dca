package ops

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

func TestCLIAdminV1(t *testing.T) {
	b := parallelBox(t)
	b.run(`rabbitmqadmin -V $v declare queue name=jobs queue_type=quorum arguments={"x-max-length":9}`).rows("queue declared")
	b.get("/queues/$v/jobs").is(`{"type":"quorum","durable":true,"arguments":{"x-max-length":9}}`)
	b.run("rabbitmqadmin declare exchange --vhost=$v name=logs type=topic durable=False")
	b.run("rabbitmqadmin declare -V $v binding source=logs destination=jobs routing_key=a.#")
	b.run("rabbitmqadmin -V $v publish exchange=logs routing_key=a.b payload=x=y").rows("Message published")
	b.runWithInput("\x00\xff", "rabbitmqadmin -V $v publish routing_key=jobs").exits(0)
	b.run("rabbitmqadmin -V $v publish routing_key=nowhere payload=x").rows("Message published but NOT routed")
	equal(t, "table", b.run("rabbitmqadmin -V $v list queues").stdout,
		"+------+----------+\n| name | messages |\n+------+----------+\n| jobs | 2        |\n+------+----------+\n")
	b.run("rabbitmqadmin -q -f tsv list queues vhost name durable").hasRow("$v | jobs | True")
	b.run("rabbitmqadmin -V $v -f long list queues").hasRow("    name: jobs").hasRow("messages: 2")
	b.run("rabbitmqadmin show overview rabbitmq_version").says("| 4.2.5 ")
	b.run("rabbitmqadmin -V $v -f kvp list queues").rows(`name="jobs" messages="2"`)
	b.run("rabbitmqadmin -V $v -f raw_json get queue=jobs ackmode=ack_requeue_false").json().is(`[{"payload":"x=y"}]`)

	file := filepath.Join(t.TempDir(), "body")
	b.fails(1, "rabbitmqadmin -V $v get queue=jobs ackmode=ack_requeue_false", "payload_file="+filepath.Join(file, "below"))
	b.run("rabbitmqadmin -V $v get queue=jobs", "payload_file="+file)
	body, err := os.ReadFile(file)
	must(t, err)
	equal(t, "body", string(body), "\x00\xff")

	b.run("rabbitmqadmin -V $v purge queue name=jobs")
	b.run("rabbitmqadmin -V $v get queue=jobs").rows("No items")
	b.run("rabbitmqadmin -V $v export", file)
	b.run("rabbitmqadmin -V $v delete binding source=logs destination=jobs destination_type=queue properties_key=a.%23")
	b.run("rabbitmqadmin -V $v delete queue name=jobs")
	b.fails(1, "rabbitmqadmin -V $v delete queue name=jobs").says("not found")
	b.run("rabbitmqadmin -V $v import", file)
	b.get("/queues/$v/jobs")

	b.fails(1, "rabbitmqadmin declare queue").says(`"name" is required`)
	b.fails(1, "rabbitmqadmin declare queue name=a colour=red").says("not recognised")
	b.fails(1, "rabbitmqadmin declare queue name=a durable=perhaps").says("true or false")
	b.fails(1, "rabbitmqadmin declare shovel --name a").says("no `rabbitmqadmin declare shovel`")
}

func TestCLIAdminV2(t *testing.T) {
	b := parallelBox(t)
	b.run("rabbitmqadmin --vhost $v queues declare --name jobs --type quorum --durable true").rows()
	b.run("rabbitmqadmin --vhost $v declare exchange --name logs --type headers --auto-delete false")
	const binding = ` --source logs --destination-type queue --destination jobs --routing-key k --arguments {"a":1}`
	b.run("rabbitmqadmin --vhost $v bindings declare" + binding)
	b.get("/bindings/$v/e/logs/q/jobs").is(`[{"arguments":{"a":1}}]`)
	b.run("rabbitmqadmin --vhost $v bindings delete" + binding)
	b.get("/bindings/$v/e/logs/q/jobs").is(`[]`)
	b.run(`rabbitmqadmin --vhost $v policies declare --name p --pattern . --apply-to queues --priority 2 --definition {"max-length":5}`)
	b.get("/policies/$v/p").is(`{"priority":2,"apply-to":"queues"}`)
	b.run("rabbitmqadmin --vhost $v publish message --routing-key jobs --payload hello")
	b.run("rabbitmqadmin --vhost $v get messages --queue jobs --ack-mode reject_requeue_true").says("hello")
	b.run("rabbitmqadmin --vhost $v --non-interactive queues list").rows("jobs  1  $v  quorum  true  false  0  p")
	b.run("rabbitmqadmin --vhost $v --non-interactive queues list --columns name,type").rows("jobs  quorum")
	b.run("rabbitmqadmin --vhost $v --non-interactive queues show --name jobs --columns messages").rows("1")
	b.run("rabbitmqadmin --vhost $v -f bash policies list_in").rows("p")
	b.run("rabbitmqadmin show churn").says("queue_created")
	b.run("rabbitmqadmin vhosts enable_deletion_protection --name $v")
	b.fails(65, "rabbitmqadmin vhosts delete --name $v").says("protected")
	b.run("rabbitmqadmin vhosts disable_deletion_protection --name $v")
	b.run("rabbitmqadmin --vhost $v queues delete --name jobs")
	b.fails(65, "rabbitmqadmin --vhost $v queues delete --name jobs")
	b.run("rabbitmqadmin --vhost $v queues delete --name jobs --idempotently")
	b.run("rabbitmqadmin health_check local_alarms")
	b.fails(65, "rabbitmqadmin health_check port_listener --port 1")
}

func TestCLIAdminLogins(t *testing.T) {
	b := parallelBox(t)
	api, err := url.Parse(b.broker.httpURL)
	must(t, err)
	at := fmt.Sprintf("rabbitmqadmin -H %s -P %s ", api.Hostname(), api.Port())
	b.run(at + "--username guest --password guest users declare --name $u --password first --tags management")
	b.as(b.user, "first").get("/whoami")
	b.run(at + "declare user name=$u password=second#2 tags=management -u guest -p guest")
	b.run(at + "declare user name=$u password=second#2 tags=management --username=guest --password=guest").rows("user declared")
	b.fails(1, at+"declare user name=$u password=third tags= --username=guest --password=wrong").says("access refused")
	b.fails(1, at+"declare user name=$u password=third tags= -u guest -p wrong").says("access refused")
	b.run(at + "declare permission vhost=$v user=$u configure=.* write=.* read=")
	b.get("/permissions/$v/$u").is(`{"write":".*","read":""}`)

	b.addQueues("q")
	for version, text := range map[string]string{
		"v1": "\ufeff[other]\r\nport = 1\r\n[mine]\r\nhostname = %s\r\nport: %s\r\nusername = $u\r\npassword = second#2\r\nvhost = $v # why\r\n",
		"v2": "[mine]\nhostname = \"%s\"\nport = %s\nusername = '$u'\npassword = \"second#2\" # why\nvirtual_host = \"$v\"\n",
	} {
		file := filepath.Join(t.TempDir(), version)
		must(t, os.WriteFile(file, fmt.Appendf(nil, b.expand(text), api.Hostname(), api.Port()), 0o600))
		b.run("rabbitmqadmin -N mine -f bash list queues -c", file).rows("q")
		b.fails(1, "rabbitmqadmin -N mine -p wrong list queues -c", file).says("access refused")
		b.fails(1, "rabbitmqadmin -N none list queues -c", file).says("no section [none]")
	}
}

// In v2 the word after export or import is no file's name.
func TestCLIAdminExportDefinitions(t *testing.T) {
	t.Parallel()
	b, other, file := ownBroker(t), ownBroker(t), filepath.Join(t.TempDir(), "saved.json")
	b.addQueues("q")
	b.run("rabbitmqadmin export definitions --file", file)
	other.run("rabbitmqadmin import definitions --file", file)
	other.get("/queues/$v/q")
	b.dial()
	b.run("rabbitmqadmin --non-interactive connections list_of_user --username guest --columns user").rows("guest")
}
