package admin

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// messageFields is a StoredMessage without its methods.
type messageFields StoredMessage

// messageLine is the JSON of a StoredMessage. Its names are those of a message
// from RabbitMQ's API, so that one of those reads too.
type messageLine struct {
	messageFields
	Payload  *string `json:"payload"`
	Encoding string  `json:"payload_encoding"`

	Redelivered bool `json:"redelivered,omitempty"`
	Remaining   int  `json:"message_count,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (m StoredMessage) MarshalJSON() ([]byte, error) {
	if utf8.Valid(m.Body) {
		return json.Marshal(messageLine{messageFields: messageFields(m), Payload: new(string(m.Body)), Encoding: "string"})
	}
	return json.Marshal(messageLine{messageFields: messageFields(m), Payload: new(base64.StdEncoding.EncodeToString(m.Body)), Encoding: "base64"})
}

// UnmarshalJSON implements json.Unmarshaler.
func (m *StoredMessage) UnmarshalJSON(b []byte) (err error) {
	var line messageLine
	if err := decodeKnown(b, &line); err != nil {
		return err
	}
	switch *m = StoredMessage(line.messageFields); {
	case line.Payload == nil:
		return errors.New("a message needs a payload")
	case line.Encoding == "" || line.Encoding == "string":
		m.Body = []byte(*line.Payload)
	case line.Encoding != "base64":
		return errors.New("payload_encoding must be string or base64")
	default:
		if m.Body, err = base64.StdEncoding.DecodeString(*line.Payload); err != nil {
			return invalid("the payload is not base64: %v", err)
		}
	}
	return nil
}

func decodeKnown[T any](document []byte, into *T) error {
	d := json.NewDecoder(bytes.NewReader(document))
	d.DisallowUnknownFields()
	return d.Decode(into)
}

// Strict is a JSON object that may have no key but T's. It is for requests
// that a misspelt key would widen, such as a deletion's filter.
type Strict[T any] struct{ Value T }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Strict[T]) UnmarshalJSON(b []byte) error { return decodeKnown(b, &s.Value) }

// cutBody shortens a body that is longer than a limit, and leaves text as text.
func cutBody(body []byte, limit int) []byte {
	for end := limit; end > 0 && end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(body[end]) {
			return body[:end]
		}
	}
	return body[:limit]
}
