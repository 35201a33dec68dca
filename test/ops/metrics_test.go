package ops

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	amqp "github.com/rabbitmq/amqp091-go"
)

// These tests compare broker-wide counters before and after known traffic, so each has its own broker.

type scrape map[string]*dto.MetricFamily

// scrape reads /metrics followed by suffix, without credentials and with Prometheus's own parser.
func (b box) scrape(suffix string) scrape {
	b.t.Helper()
	req, err := http.NewRequest("GET", b.broker.metricsURL+suffix, nil)
	must(b.t, err)
	r, err := b.roundTrip(req)
	must(b.t, err)
	if r.status != 200 || !strings.HasPrefix(r.header.Get("Content-Type"), "text/plain") {
		b.t.Fatalf("content type %q from %v", r.header.Get("Content-Type"), r)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(r.body))
	must(b.t, err)
	return families
}

// sum adds up the series chosen by a selector such as name{label="value"}.
func (s scrape) sum(selector string) (total float64, found bool) {
	name, labels, _ := strings.Cut(selector, "{")
	want := regexp.MustCompile(`\w+="[^"]*"`).FindAllString(labels, -1)
	for _, series := range s[name].GetMetric() {
		lacks := func(label string) bool {
			return !slices.ContainsFunc(series.Label, func(l *dto.LabelPair) bool { return l.GetName()+`="`+l.GetValue()+`"` == label })
		}
		if !slices.ContainsFunc(want, lacks) {
			total, found = total+series.GetGauge().GetValue()+series.GetCounter().GetValue(), true
		}
	}
	return total, found
}

// awaitMetrics polls until each selector stands at its value in before, plus the amount wanted.
func (b box) awaitMetrics(suffix string, before scrape, want map[string]float64) {
	b.t.Helper()
	eventually(b.t, func() error {
		now := b.scrape(suffix)
		var errs []error
		for selector, amount := range want {
			selector = b.expand(selector)
			base, _ := before.sum(selector)
			if got, found := now.sum(selector); !found || got != base+amount {
				errs = append(errs, fmt.Errorf("%s = %v (present: %v), want %v + %v", selector, got, found, base, amount))
			}
		}
		return errors.Join(errs...)
	})
}

// Every panel of the Grafana overview dashboard joins on rabbitmq_identity_info.
func TestMetricsIdentityAndResources(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	overview := b.get("/overview")
	b.awaitMetrics("", nil, map[string]float64{
		fmt.Sprintf(`rabbitmq_identity_info{rabbitmq_node=%q,rabbitmq_cluster=%q,rabbitmq_endpoint="aggregated"}`, overview.text("node"), overview.text("cluster_name")): 1,
		fmt.Sprintf(`rabbitmq_build_info{rabbitmq_version=%q}`, overview.text("rabbitmq_version")):                                                                       1,
		"rabbitmq_alarms_memory_used_watermark":     0,
		"rabbitmq_alarms_free_disk_space_watermark": 0,
		"rabbitmq_unreachable_cluster_peers_count":  0,
	})
	for less, more := range map[string]string{
		"rabbitmq_process_resident_memory_bytes":    "rabbitmq_resident_memory_limit_bytes",
		"rabbitmq_disk_space_available_limit_bytes": "rabbitmq_disk_space_available_bytes",
		"rabbitmq_process_open_fds":                 "rabbitmq_process_max_fds",
	} {
		eventually(t, func() error {
			s := b.scrape("")
			low, _ := s.sum(less)
			high, _ := s.sum(more)
			if low <= 0 || low >= high || s[less].GetType() != dto.MetricType_GAUGE || s[more].GetType() != dto.MetricType_GAUGE {
				return fmt.Errorf("want gauges with 0 < %s < %s, got %v (%s) and %v (%s)", less, more, low, s[less].GetType(), high, s[more].GetType())
			}
			return nil
		})
	}
}

func TestMetricsMessageCounters(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.addQueues("a", "b")
	b.bind("amq.fanout", "a", "")
	b.bind("amq.fanout", "b", "")
	before := b.scrape("")
	b.publish("amq.fanout", "", "1", "2", "3")
	b.publish("amq.direct", "nowhere", "4")
	_, unacked := b.hold("a", 3)
	must(t, unacked[0].Ack(false))
	must(t, unacked[1].Ack(false))
	must(t, unacked[2].Nack(false, true))
	b.awaitMetrics("", before, map[string]float64{
		`rabbitmq_global_messages_received_total{protocol="amqp091"}`:                                    4,
		`rabbitmq_global_messages_received_confirm_total`:                                                4,
		`rabbitmq_global_messages_confirmed_total`:                                                       4,
		`rabbitmq_global_messages_routed_total`:                                                          6,
		`rabbitmq_global_messages_unroutable_dropped_total`:                                              1,
		`rabbitmq_global_messages_delivered_total{protocol="amqp091",queue_type="rabbit_classic_queue"}`: 4,
		`rabbitmq_global_messages_delivered_consume_manual_ack_total`:                                    4,
		`rabbitmq_global_messages_redelivered_total`:                                                     1,
		`rabbitmq_global_messages_acknowledged_total`:                                                    2,
	})
	equal(t, "type", b.scrape("")["rabbitmq_global_messages_received_total"].GetType(), dto.MetricType_COUNTER)
}

func TestMetricsObjectCounts(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	before := b.scrape("")
	conn := b.dial()
	must(t, errorOf(conn.Channel()))
	ch, err := conn.Channel()
	must(t, err)
	for range 2 {
		must(t, errorOf(ch.QueueDeclare("q", true, false, false, false, nil)))
	}
	must(t, errorOf(ch.Consume("q", "", true, false, false, false, nil)))
	b.awaitMetrics("", before, map[string]float64{
		"rabbitmq_connections": 1, "rabbitmq_connections_opened_total": 1,
		"rabbitmq_channels": 2, "rabbitmq_channels_opened_total": 2,
		"rabbitmq_queues": 1, "rabbitmq_queues_created_total": 1, "rabbitmq_queues_declared_total": 2,
		"rabbitmq_consumers": 1, "rabbitmq_global_consumers": 1,
	})
	b.awaitMetrics("/per-object", nil, map[string]float64{
		fmt.Sprintf(`rabbitmq_channel_consumers{channel="%v -> %v (2)"}`, conn.LocalAddr(), conn.RemoteAddr()): 1,
		"rabbitmq_connection_channels": 2,
	})
	must(t, errorOf(ch.QueueDelete("q", false, false, false)))
	must(t, conn.Close())
	b.awaitMetrics("", before, map[string]float64{
		"rabbitmq_connections": 0, "rabbitmq_connections_closed_total": 1,
		"rabbitmq_channels": 0, "rabbitmq_channels_closed_total": 2,
		"rabbitmq_queues": 0, "rabbitmq_queues_deleted_total": 1,
		"rabbitmq_consumers": 0,
	})
}

// Alerts on a backlog, or on a queue without consumers, use the per-object series.
func TestMetricsQueueDepth(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.addQueues("q")
	b.publish("", "q", "1", "2", "3", "4", "5")
	b.hold("q", 2)
	b.awaitMetrics("/per-object", nil, map[string]float64{
		`rabbitmq_queue_messages{vhost="$v",queue="q"}`:         5,
		`rabbitmq_queue_messages_ready{vhost="$v",queue="q"}`:   3,
		`rabbitmq_queue_messages_unacked{vhost="$v",queue="q"}`: 2,
		`rabbitmq_queue_consumers{vhost="$v",queue="q"}`:        1,
	})
	// The default endpoint has the totals of the same series.
	b.awaitMetrics("", b.scrape("/per-object"), map[string]float64{"rabbitmq_queue_messages_ready": 0, "rabbitmq_queue_messages_unacked": 0})
	if _, found := b.scrape("").sum(`rabbitmq_queue_messages{queue="q"}`); found {
		t.Error("/metrics has a series for one queue, want only totals")
	}
}

func TestMetricsDeadLetterCounters(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.addQueues("dead")
	b.create("/queues/%2F/q", `{"durable":true,"arguments":{"x-max-length":1,"x-dead-letter-exchange":"","x-dead-letter-routing-key":"dead"}}`)
	before := b.scrape("")
	b.publish("", "q", "1", "2", "3")
	_, unacked := b.hold("q", 1)
	must(t, unacked[0].Reject(false))
	b.awaitMetrics("", before, map[string]float64{
		"rabbitmq_global_messages_dead_lettered_maxlen_total":   2,
		"rabbitmq_global_messages_dead_lettered_rejected_total": 1,
		"rabbitmq_global_messages_dead_lettered_expired_total":  0,
	})
}

func TestMetricsCountersOutliveTheirQueue(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	ch := b.channel()
	must(t, errorOf(ch.QueueDeclare("q", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})))
	b.publish("", "q", "1")
	b.take("q")
	_, _, err := ch.Get("q", true)
	must(t, err)
	must(t, errorOf(ch.QueueDelete("q", false, false, false)))
	b.awaitMetrics("", nil, map[string]float64{
		`rabbitmq_global_messages_delivered_total{queue_type="rabbit_quorum_queue"}`:  1,
		`rabbitmq_global_messages_delivered_total{queue_type="rabbit_classic_queue"}`: 0,
		`rabbitmq_global_messages_get_empty_total{queue_type="rabbit_quorum_queue"}`:  1,
	})
}

func TestMetricsShowWhatIsStuckOrLost(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	ch := b.channel()
	for name, arguments := range map[string]amqp.Table{
		"short": {"x-max-length": 1},
		"parks": {"x-queue-type": "quorum", "x-message-ttl": 0, "x-dead-letter-exchange": "absent",
			"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"},
	} {
		must(t, errorOf(ch.QueueDeclare(name, true, false, false, false, arguments)))
		b.publish("", name, "1", "2", "3")
	}
	b.awaitMetrics("/per-object", nil, map[string]float64{
		`warren_messages_dropped_total{reason="maxlen"}`:                                       2,
		`warren_queue_messages_dropped_total{queue="short"}`:                                   2,
		`rabbitmq_global_messages_dead_lettered_maxlen_total{dead_letter_strategy="disabled"}`: 2,
		`warren_queue_messages_parked{queue="parks"}`:                                          3,
		`warren_queue_oldest_message_age_seconds{queue="parks"}`:                               0,
	})
	eventually(t, func() error {
		if age, _ := b.scrape("").sum("warren_queue_oldest_message_age_seconds"); age <= 0 || age > 2*patience.Seconds() {
			return fmt.Errorf("the oldest message is %v seconds old", age)
		}
		return nil
	})
}
