package console

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/warren/warren/internal/admin"
)

func (r *request) publishForm(key field, delays bool) *section {
	return r.form("Publish a message", "publish", "Publish", key,
		area("body", "Body", "").like(`{"order": 1042}`),
		selector("encoding", "The body is", "", "text", "base64"),
		checkbox("persistent", "Persistent", true).hint("Survives a restart."),
		area("headers", "Headers", "").like(when(delays, "x-delay = 60000\n")+"tenant = acme").
			hint(when(delays, "The header x-delay says how many milliseconds it waits. ")+pairsHint),
		area("properties", "Properties", "").like("content_type = application/json\npriority = 5").
			hint("Any of "+strings.Join(propertyNames(), ", ")+"."),
	)
}

func propertyNames() []string {
	return strings.Fields("content_type content_encoding priority correlation_id reply_to expiration message_id timestamp type user_id app_id cluster_id")
}

// typedProperties reads the two fields. Admin takes a number in quotes, so every property can go as text.
func typedProperties(properties, headers string) (p admin.Properties, err error) {
	pairs, badPairs := decodePairs[map[string]json.RawMessage](properties)
	table, badTable := decodePairs[admin.Table](headers)
	if err := cmp.Or(badPairs, badTable); err != nil {
		return p, err
	}
	for name, value := range pairs {
		if value[0] != '"' {
			pairs[name] = []byte(toJSON(string(value)))
		}
	}
	if err := admin.Decode([]byte(toJSON(pairs)), &p); err != nil {
		return p, err
	}
	for _, known := range pairsOf(p) {
		delete(pairs, known.name)
	}
	for name := range pairs {
		return p, invalid("there is no property %s; your own go under headers", quoted(name))
	}
	p.Headers = when(len(table) > 0, &table)
	return p, nil
}

func (r *request) publish(exchange, key string) error {
	properties, err := typedProperties(r.field("properties"), r.field("headers"))
	if err != nil {
		return err
	}
	properties.DeliveryMode = cmp.Or(properties.DeliveryMode, when(r.checked("persistent"), new(admin.Number(2))))
	body := []byte(strings.ReplaceAll(r.field("body"), "\r\n", "\n")) // the browser made them CRLF
	if r.field("encoding") == "base64" {
		if body, err = base64.StdEncoding.AppendDecode(nil, body); err != nil {
			return invalid("the body is not base64: %v", err)
		}
	}
	routed, err := r.actor.Publish(r.Context(), r.vhost(), exchange, admin.Publishing{RoutingKey: key, Properties: properties, Body: body})
	if err == nil && !routed {
		return invalid("no queue is bound for that message, so it was dropped; the route tester shows where a key leads")
	}
	return r.done(err, r.here(), "Published the message.")
}

func showQueuePublishing(r *request) (*page, error) {
	_, p, err := r.queuePage(admin.Ranges{})
	return p.add(r.publishForm(field{}, false)), err
}

func publishToQueue(r *request) error { return r.publish("", r.name()) }

func showExchangePublishing(r *request) (*page, error) {
	x, p, err := r.exchangePage(admin.Ranges{})
	return p.add(r.publishForm(input("key", "Routing key", ""), x.Type == delayingType)), err
}

func publishToExchange(r *request) error { return r.publish(r.exchange(), r.field("key")) }
