package httpapi

import (
	"encoding/base64"
	"net/http"
	"unicode/utf8"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/queue"
)

// The encodings of a payload.
const (
	asText   = "string"
	asBase64 = "base64"
	asEither = "auto"
)

type publishBody struct {
	RoutingKey string           `json:"routing_key"`
	Properties admin.Properties `json:"properties"`
	Payload    string           `json:"payload"`
	Encoding   string           `json:"payload_encoding"`
}

func publish(r *request, b publishBody) (err error) {
	p := admin.Publishing{RoutingKey: b.RoutingKey, Properties: b.Properties}
	switch b.Encoding {
	case asText:
		p.Body = []byte(b.Payload)
	case asBase64:
		if p.Body, err = base64.StdEncoding.DecodeString(b.Payload); err != nil {
			return badRequest("the payload is not base64: %v", err)
		}
	default:
		return badRequest("payload_encoding must be %s or %s", asText, asBase64)
	}
	routed, err := r.actor.Publish(r.Context(), r.vhost(), r.exchange(), p)
	return r.show(map[string]bool{"routed": routed}, err)
}

type getBody struct {
	Count    admin.Number `json:"count"`
	AckMode  string       `json:"ackmode"`
	Encoding string       `json:"encoding"`
	Truncate admin.Number `json:"truncate"`
}

type fetchedMessage struct {
	admin.Message
	Payload  string `json:"payload"`
	Encoding string `json:"payload_encoding"`
}

func getMessages(r *request, b getBody) error {
	outcome, known := map[string]queue.Outcome{
		"ack_requeue_true": queue.Requeue, "ack_requeue_false": queue.Ack, "reject_requeue_true": queue.Requeue, "reject_requeue_false": queue.Reject,
	}[b.AckMode]
	switch {
	case !known:
		return badRequest("ackmode must be ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false")
	case b.Encoding != asEither && b.Encoding != asBase64:
		return badRequest("encoding must be %s or %s", asEither, asBase64)
	case b.Count < 0 || b.Truncate < 0:
		return badRequest("count and truncate must be 0 or more")
	}
	messages, err := r.actor.Get(r.vhost(), r.name(), admin.Fetch{Count: int(b.Count), Outcome: outcome, TruncateBytes: int(b.Truncate)})
	if err != nil {
		return err
	}
	fetched := make([]fetchedMessage, len(messages))
	for i, m := range messages {
		if b.Encoding == asEither && utf8.Valid(m.Body) {
			fetched[i] = fetchedMessage{m, string(m.Body), asText}
		} else {
			fetched[i] = fetchedMessage{m, base64.StdEncoding.EncodeToString(m.Body), asBase64}
		}
	}
	return r.send(http.StatusOK, fetched)
}
