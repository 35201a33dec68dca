package ops

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestDoctorPrintsCauseAndRemedy(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.run("warren doctor").says("Nothing is wrong.")
	b.run("warren doctor --json").json().is(`[]`)

	b.create("/queues/$v/orders%1B", `{"arguments":{"x-mesage-ttl":1}}`)
	b.fails(1, "warren doctor").says("warning: mistyped_argument in vhost '/'").says(`'orders\x1b'`).says("'x-message-ttl'").says("Correct the")
	b.fails(1, "warren doctor --json --vhost / --patience 30s --url", b.url()).json().is(`[{"kind":"mistyped_argument","severity":"warning","queue":"orders\u001b"}]`)
	b.run("warren doctor --ignore mistyped_argument")

	b.update("/warren/disk-free-limit", `{"bytes":1000000000000000}`)
	b.await("/warren/findings", `[{"kind":"alarm"},{"kind":"mistyped_argument"}]`)
	b.fails(2, "warren doctor").says("critical: alarm")
}

func TestDoctorTellsItsOwnFailuresFromFindings(t *testing.T) {
	b := parallelBox(t)
	for _, mistake := range []string{"--patience 1s", "--ignore nothing", "--nonsense", "argument"} {
		b.fails(64, "warren doctor "+mistake)
	}
	b.fails(69, "warren doctor --vhost absent").says("absent")
	stoppedBroker(t, t.TempDir()).fails(69, "warren doctor")
	b.expect(400, "GET /warren/findings?patience=soon", "")
	b.expect(400, "GET /warren/findings?patience=0", "")
}

func TestDoctorShortensALongList(t *testing.T) {
	b := parallelBox(t)
	for i := range 13 {
		b.addQueues(fmt.Sprint("q", i))
	}
	b.create("/policies/$v/dead", `{"pattern":"","definition":{"dead-letter-exchange":"absent"}}`)
	b.fails(1, "warren doctor --vhost $v").says("and 3 more of missing_dead_letter_exchange")
	equal(t, "findings shown", strings.Count(b.fails(1, "warren doctor --vhost $v --all").stdout, "does not exist"), 13)
}

func TestFindingsAreMetrics(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.create("/queues/$v/orders", `{"arguments":{"x-mesage-ttl":1,"max-length":1}}`)
	for path, want := range map[string]string{
		"":            `warren_findings{kind="mistyped_argument",severity="warning"} 2`,
		"/":           `warren_findings{kind="alarm",severity="critical"} 0`,
		"/per-object": `warren_findings{kind="mistyped_argument",severity="warning",vhost="/",queue="orders",exchange=""} 2`,
	} {
		response, err := http.Get(b.broker.metricsURL + path)
		must(t, err)
		text, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		if !strings.Contains(string(text), want+"\n") {
			t.Errorf("no %s at /metrics%s", want, path)
		}
	}
}
