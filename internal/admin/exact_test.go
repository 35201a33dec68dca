package admin

import (
	"bytes"
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/wire"
)

func drawText(t *rapid.T) string {
	return rapid.OneOf(rapid.StringN(0, 8, -1), rapid.SampledFrom([]string{"$short", "$amqp", "$other", "\xff", ","})).Draw(t, "text")
}

func drawTable(t *rapid.T, depth int) (table wire.Table) {
	for range rapid.IntRange(0, 4).Draw(t, "fields") {
		table = wire.AppendField(table, drawText(t), drawValue(t, depth))
	}
	return table
}

func drawValue(t *rapid.T, depth int) wire.Value {
	const kinds = "VtbBsuIifDlLdTSxAF"
	sizes := []int{0, 1, 1, 1, 2, 2, 4, 4, 4, 5, 8, 8, 8, 8}
	switch at := rapid.IntRange(0, len(kinds)-1).Draw(t, "kind"); {
	case at < len(sizes):
		return wire.Value{Kind: kinds[at], Data: rapid.SliceOfN(rapid.Byte(), sizes[at], sizes[at]).Draw(t, "data")}
	case kinds[at] == 'A' && depth < 3:
		return wire.ArrayValue(drawValue(t, depth+1), drawValue(t, depth+1))
	case kinds[at] == 'F' && depth < 3:
		return wire.TableValue(drawTable(t, depth+1))
	default:
		return wire.Value{Kind: "Sx"[at%2], Data: []byte(drawText(t))}
	}
}

func roundTrip(t rapid.TB, headers wire.Table, text string) {
	sent := StoredMessage{
		RoutingKey: ExactText(text), Body: []byte(text),
		Properties: ExactProperties(wire.NoProperties().With(wire.Headers, headers).With(wire.CorrelationID, []byte(text))),
	}
	var got StoredMessage
	line, err := json.Marshal(sent)
	if err == nil {
		err = Decode(line, &got)
	}
	if err != nil || !bytes.Equal(got.Properties, sent.Properties) || got.RoutingKey != sent.RoutingKey || string(got.Body) != text {
		t.Fatalf("%s read back as %+v, %v; want %+v", line, got, err, sent)
	}
}

func TestMessagesSurviveJSONByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, drawTable(t, 0), drawText(t)) })
}

func TestTheDeepestHeadersSurviveJSON(t *testing.T) {
	headers := wire.AppendField(nil, "n", wire.TimestampValue(1))
	for range wire.MaxNesting - 1 {
		headers = wire.AppendField(nil, "t", wire.TableValue(headers))
	}
	if err := headers.Validate(); err != nil {
		t.Fatal(err)
	}
	roundTrip(t, headers, "")
}
