package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/wire"
)

// maxImportMessages bounds what one request holds in memory, however short its lines.
const maxImportMessages = 50_000

// MessageImport is the outcome of ImportMessages.
type MessageImport struct {
	Imported int `json:"imported"`
	// Line is where it stopped, if it did, counting from 1. Nothing from there on was imported.
	Line  int    `json:"line,omitempty"`
	Error string `json:"error,omitempty"`
}

// ImportMessages appends to a queue the messages of some JSON Lines, as
// ExportMessages gives them, and returns when they are durable. They keep their
// exchange and routing key, and go to no other queue.
func (u *Actor) ImportMessages(ctx context.Context, vhost, name string, lines []byte) (result MessageImport, err error) {
	var messages []broker.Restored
	var numbers []int
	number := 0
	for line := range bytes.Lines(lines) {
		number++
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
			continue
		}
		m, err := readLine(line)
		if len(messages) == maxImportMessages {
			err = fmt.Errorf("one request takes %d messages; send the rest in another", maxImportMessages)
		}
		if err != nil {
			result.Line, result.Error = number, err.Error()
			break
		}
		messages, numbers = append(messages, m), append(numbers, number)
	}
	ctx, cancel := context.WithTimeout(ctx, publishPatience)
	defer cancel()
	err = u.visit(vhost, func(c *broker.Client) (err error) {
		result.Imported, err = c.Restore(ctx, name, messages)
		return err
	})
	if result.Imported > 0 {
		u.audit("imported messages", "vhost", vhost, "queue", name, "messages", result.Imported)
	}
	if err != nil && result.Imported < len(numbers) && (result.Imported > 0 || Explain(err).Kind == Invalid || errors.Is(err, context.DeadlineExceeded)) {
		return MessageImport{result.Imported, numbers[result.Imported], Explain(err).Reason}, nil
	}
	return result, err
}

func readLine(line []byte) (broker.Restored, error) {
	var m StoredMessage
	switch {
	case !utf8.Valid(line):
		return broker.Restored{}, errors.New("it is not UTF-8; save the file in that encoding")
	case line[0] != '{' || !json.Valid(line):
		cause := cmp.Or(json.Unmarshal(line, new(json.RawMessage)), errors.New("it is another kind of value"))
		return broker.Restored{}, fmt.Errorf("it is not one whole JSON object (%w); write each message on a line of its own, as `jq -c` does", cause)
	}
	err := Decode(line, &m)
	if m.Truncated {
		err = errors.New("its payload was cut short when it was browsed; export the message whole")
	}
	if len(m.Properties) == 0 {
		m.Properties = ExactProperties(wire.NoProperties())
	}
	exchange, key := string(m.Exchange), string(m.RoutingKey)
	return broker.Restored{Address: wire.AppendAddress(nil, exchange, key), Properties: wire.Properties(m.Properties), Body: m.Body},
		cmp.Or(err, checkShort("exchange", exchange), checkShort("routing key", key))
}
