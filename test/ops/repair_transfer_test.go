package ops

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestExportAndImportLoseNothing(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q", "copy", "bystander")
	b.bind("amq.fanout", "q", "")
	must(t, confirm(b.channel(), "amq.fanout", "key\xff", amqp.Publishing{
		ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 9, CorrelationId: "\x00\xfe", ReplyTo: "r", Expiration: "3600000",
		MessageId: "m", Timestamp: time.Unix(1700000000, 0), Type: "t", UserId: "guest", AppId: "app", Body: []byte{0, 0xff, '\n'},
		Headers: amqp.Table{
			"bool": true, "byte": int8(-1), "unsigned": uint8(255), "short": int16(-2), "int": int32(3), "long": int64(math.MinInt64),
			"float": float32(0.1), "double": 2.0, "infinite": math.Inf(1), "decimal": amqp.Decimal{Scale: 2, Value: 314}, "time": time.Unix(5, 0),
			"void": nil, "text": "é\u202e", "not text": "\xff", "bytes": []byte("abc"), "array": []any{int16(1), []any{}, amqp.Table{}},
			"table": amqp.Table{"$short": int32(1)}, "CC": []any{"bystander"},
		},
	}))
	file := filepath.Join(t.TempDir(), "q.jsonl")
	b.run("warren queue export -p $v q", file).says("Exported 1 message.")
	b.fails(65, "warren queue export -p $v copy", file).says("exists")
	b.run("warren queue import -p $v copy", file).says("Imported 1 message.")
	original, imported := b.take("q"), b.take("copy")
	original.Acknowledger, imported.Acknowledger = nil, nil
	equal(t, "the imported message", imported, original)
	b.holds("bystander")

	user := b.addUser("management")
	user.fails(65, "warren queue import -p $v copy --url", user.url(), file).says("stopped at line 1: user_id property set to 'guest'")
	b.fails(65, "warren queue export -p $v absent", file+"2")
	if _, err := os.Stat(file + "2"); err == nil {
		t.Error("a failed export left its file")
	}
}

func TestImportSaysWhereItStopped(t *testing.T) {
	b := parallelBox(t)
	b.addQueues("q")
	good := strings.Repeat(`{"payload":"a"}`+"\r\n", 1500) + "\n"
	b.runWithInput("\ufeff"+good+"{oops\n"+good, "warren queue import -p $v q").exits(65).says("Imported 1500 messages.").says("--from-line 1502")
	b.runWithInput(good+`{"payload":"z"}`, "warren queue import -p $v q --from-line 1502").exits(0)
	b.shows("q", `{"offset":1499}`, "a z")

	for line, why := range map[string]string{
		`[{"payload":"a"}]`: "JSON object", `{}`: "needs a payload", `{"payload":1}`: "must be a string", `{"payload":"a","propertis":{}}`: "propertis",
		`{"payload":"!","payload_encoding":"base64"}`: "not base64", `{"payload":"a","payload_truncated":true}`: "cut short", "{\"payload\":\"\xe9\"}": "UTF-8",
		`{"payload":"","properties":{"colour":1}}`: "no property 'colour'", `{"payload":"","properties":{"priority":256}}`: "from 0 to 255",
		`{"payload":"","properties":{"expiration":"soon"}}`: "invalid expiration", `{"payload":"","properties":{"headers":{"n":{"$byte":128}}}}`: "$byte",
		`{"payload":"","routing_key":"` + strings.Repeat("k", 256) + `"}`: "256 bytes",
	} {
		b.runWithInput("\n"+line, "warren queue import -p $v q").exits(65).says("stopped at line 2").says(why)
	}
	b.get("/queues/$v/q").is(`{"messages":1501}`)

	b.create("/queues/$v/small", `{"durable":true,"arguments":{"x-max-length":2}}`)
	b.runWithInput(good, "warren queue import -p $v small").exits(65).says("stopped at line 3").says("is full")
	b.runWithInput("", "warren queue import -p $v absent").exits(65)
}
