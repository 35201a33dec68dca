package ops

import (
	"bytes"
	"errors"
	"mime/multipart"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestHTTPImportIsAllOrNothing(t *testing.T) {
	t.Parallel()
	for flaw, cause := range map[string]string{
		`"bindings":[{"vhost":"$v","source":"none","destination":"q","destination_type":"queue"}]`:          "no exchange 'none'",
		`"bindings":[{"vhost":"$v","source":"amq.topic","destination":"q"}]`:                                "entry 1 of bindings",
		`"exchanges":[{"vhost":"$v","name":"x","type":"tropic"}]`:                                           "exchange 'x'",
		`"policies":[{"priority":1.0}]`:                                                                     "policies.priority must be a whole number",
		`"exchanges":[{"name":"x"}]`:                                                                        "names no vhost",
		`"permissions":[{"vhost":"$v","user":"$u","read":"("}]`:                                             "permission '$v' '$u'",
		`"policies":[{"vhost":"$v","name":"p","pattern":"","definition":{"max-length":"x"}}]`:               "policy '$v' 'p'",
		`"parameters":[{"vhost":"$v","component":"vhost-limits","name":"limits","value":{"max-queues":0}}]`: "queue limit",
	} {
		b := reserve(t)
		r := b.expect(400, "POST /definitions", `{"vhosts":[{"name":"$v"}],"users":[{"name":"$u"}],"queues":[{"vhost":"$v","name":"q"}],`+flaw+`}`)
		if !strings.Contains(r.text("reason"), b.expand(cause)) {
			t.Errorf("want the cause %q from %v", cause, r)
		}
		b.absent("/vhosts/$v")
		b.absent("/users/$u")
	}
}

// An export says all that the file did, survives a restart, and imports elsewhere to the same.
func TestHTTPDefinitionsRoundTrip(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := ownBrokerIn(t, dir)
	first.expect(204, "POST /definitions", string(exportedDefinitions))
	export := first.get("/definitions")
	for section, value := range first.parse(string(exportedDefinitions)).(map[string]any) {
		entries, _ := value.([]any)
		for _, entry := range entries {
			if section != "global_parameters" {
				export.has(encode(entry), section)
			}
		}
	}
	first.get("/cluster-name").is(`{"name":"rabbit@mq-prod"}`)
	must(t, first.broker.node.Close())
	equal(t, "after a restart", ownBrokerIn(t, dir).get("/definitions").json(), export.json())

	second := ownBroker(t)
	for range 2 {
		second.expect(204, "POST /definitions", string(export.body))
		equal(t, "in another broker", second.get("/definitions").json(), export.json())
	}
}

func TestHTTPImportUpload(t *testing.T) {
	b := parallelBox(t)
	upload := func(field string) reply {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		must(t, errors.Join(form.WriteField("redirect", "#/"), form.WriteField(field, "\ufeff"+newQueue), form.Close()))
		return b.with("POST /definitions/$v", body.String(), "Content-Type", form.FormDataContentType())
	}
	upload("other").hasStatus(400)
	upload("file").hasStatus(204)
	b.get("/queues/$v/q").is(`{"durable":true}`)
	equal(t, "download", b.get("/definitions/$v?download=a%0D%0Ab.json").header.Get("Content-Disposition"), "attachment; filename*=utf-8''a%0D%0Ab.json")
}

func TestHTTPImportKeepsWhatItDoesNotMention(t *testing.T) {
	b := parallelBox(t)
	b.addUser("")
	b.update("/vhost-limits/$v/max-queues", `{"value":5}`)
	b.update("/user-limits/$u/max-channels", `{"value":6}`)
	b.expect(204, "POST /definitions", `{"vhosts":[{"name":"$v","default_queue_type":"undefined"}],"users":[{"name":"$u"}],
		"queues":[{"vhost":"$v","name":"amq.gen-1"}],
		"bindings":[{"vhost":"$v","source":"amq.topic","destination":"amq.gen-1","destination_type":"queue"}],
		"parameters":[{"vhost":"$v","component":"shovel","name":"s","value":{"src-queue":"q"}}]}`)
	b.get("/vhost-limits/$v").is(`[{"value":{"max-queues":5}}]`)
	b.get("/users/$u").is(`{"limits":{"max-channels":6}}`)
	b.get("/queues/$v").is(`[]`)
	b.get("/parameters/shovel/$v/s").is(`{"value":{"src-queue":"q"}}`)
}

func TestHTTPPluginExchangesSurviveExportImportAndRestart(t *testing.T) {
	t.Parallel()
	exchanges := map[string]amqp.Table{
		"x-delayed-message":       {"x-delayed-type": "topic"},
		"x-message-deduplication": {"x-cache-size": int32(10)},
	}
	declare := func(b box) {
		for kind, arguments := range exchanges {
			must(t, b.channel().ExchangeDeclare(kind, kind, true, false, false, false, arguments))
		}
	}
	first, dir := ownBroker(t), t.TempDir()
	declare(first)
	second := ownBrokerIn(t, dir)
	second.expect(204, "POST /definitions", string(first.get("/definitions").body))
	must(t, second.broker.node.Close())
	restarted := ownBrokerIn(t, dir)
	for kind, arguments := range exchanges {
		restarted.get("/exchanges/$v/" + kind).is(`{"type":"` + kind + `","arguments":` + encode(arguments) + `}`)
		restarted.get("/overview").has(`{"name":"`+kind+`","enabled":true}`, "exchange_types")
	}
	declare(restarted)
}
