package metrics

import (
	"github.com/warren/warren/internal/mqtt"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

// messageMetrics count from the start, whatever has become of the queues and connections since.
func messageMetrics() []metric {
	return []metric{
		perChannel("rabbitmq_global_publishers", "Open channels that have published.", func(ch *channel) int { return oneIf(ch.Published > 0) }),
		perChannel("rabbitmq_global_consumers", "Consumers.", func(ch *channel) int { return len(ch.Consumers) }),
		byProtocol("rabbitmq_global_messages_received_total", "Messages published.", func(s *scrape) uint64 { return s.status.Published }, mqtt.Received),
		byProtocol("rabbitmq_global_messages_received_confirm_total", "Those that ask for a confirm.", func(s *scrape) uint64 { return s.status.Confirmable }, mqtt.Confirmable),
		byProtocol("rabbitmq_global_messages_confirmed_total", "Those confirmed.", func(s *scrape) uint64 { return s.status.Confirmed }, mqtt.Confirmed),
		byProtocol("rabbitmq_global_messages_routed_total", "Copies routed to queues.", func(s *scrape) uint64 { return s.status.Routed }, mqtt.Routed),
		byProtocol("rabbitmq_global_messages_unroutable_dropped_total", "Messages that reached no queue and were dropped.",
			func(s *scrape) uint64 { return s.status.Unroutable }, mqtt.Unroutable),
		byProtocol("rabbitmq_global_messages_unroutable_returned_total", "Messages that reached no queue and were returned.",
			func(s *scrape) uint64 { return s.status.Returned }),

		byQueueType("rabbitmq_global_messages_delivered_total", "Deliveries of every kind.",
			func(c *queue.Counters) uint64 {
				return c.Delivered[0][0] + c.Delivered[0][1] + c.Delivered[1][0] + c.Delivered[1][1]
			}, mqtt.Delivered, mqtt.DeliveredAtMostOnce),
		byQueueType("rabbitmq_global_messages_delivered_consume_manual_ack_total", "Deliveries to consumers that acknowledge.",
			func(c *queue.Counters) uint64 { return c.Delivered[0][0] }, mqtt.Delivered),
		byQueueType("rabbitmq_global_messages_delivered_consume_auto_ack_total", "Deliveries to consumers that do not.",
			func(c *queue.Counters) uint64 { return c.Delivered[0][1] }, mqtt.DeliveredAtMostOnce),
		byQueueType("rabbitmq_global_messages_delivered_get_manual_ack_total", "Deliveries by basic.get that need an acknowledgement.",
			func(c *queue.Counters) uint64 { return c.Delivered[1][0] }),
		byQueueType("rabbitmq_global_messages_delivered_get_auto_ack_total", "Deliveries by basic.get that need none.",
			func(c *queue.Counters) uint64 { return c.Delivered[1][1] }),
		byQueueType("rabbitmq_global_messages_get_empty_total", "Calls of basic.get that found nothing.", func(c *queue.Counters) uint64 { return c.EmptyGets }),
		byQueueType("rabbitmq_global_messages_redelivered_total", "Redeliveries.", func(c *queue.Counters) uint64 { return c.Redelivered }, mqtt.Redelivered),
		byQueueType("rabbitmq_global_messages_acknowledged_total", "Deliveries acknowledged.", func(c *queue.Counters) uint64 { return c.Acked }, mqtt.Acknowledged),

		deaths(record.Expired, "Messages that expired."),
		deaths(record.MaxLength, "Messages pushed out by a length limit."),
		deaths(record.Rejected, "Messages rejected and not requeued."),
		deaths(record.DeliveryLimit, "Messages that passed their delivery limit."),
		{name: "warren_messages_dropped_total", help: "Messages that left a queue unacknowledged and went nowhere, by reason.", samples: drops},
		byQueueType("warren_messages_refused_total", "Publishes that a full queue refused.", func(c *queue.Counters) uint64 { return c.Refused }),
	}
}

func byProtocol(name, help string, value func(*scrape) uint64, share ...mqtt.Count) metric {
	return metric{name: name, help: help, samples: func(s *scrape, e *encoder) { s.splitByProtocol(e, value(s), share) }}
}

// lifetime writes a series that is summed over all the queues that there have been.
func (s *scrape) lifetime(e *encoder, labels string, count uint64) {
	e.sample(labels, s.neverLower(e.name+labels, float64(count)))
}

func queueTypes() []string { return []string{queue.Classic, queue.Quorum} }

func byQueueType(name, help string, count func(*queue.Counters) uint64, share ...mqtt.Count) metric {
	return metric{name: name, help: help, samples: func(s *scrape, e *encoder) {
		// MQTT's queues are classic.
		s.splitByProtocol(e, s.counters().ofType(queue.Classic, count), share, "queue_type", typeLabel(queue.Classic))
		s.splitByProtocol(e, s.counters().ofType(queue.Quorum, count), nil, "queue_type", typeLabel(queue.Quorum))
	}}
}

// deaths gives the strategy "disabled" to those with no dead-letter exchange, as RabbitMQ does.
func deaths(reason record.Reason, help string) metric {
	return metric{name: "rabbitmq_global_messages_dead_lettered_" + reason.String() + "_total", help: help, samples: func(s *scrape, e *encoder) {
		for _, t := range queueTypes() {
			s.lifetime(e, labels("queue_type", typeLabel(t), "dead_letter_strategy", "at_most_once"),
				s.counters().ofType(t, func(c *queue.Counters) uint64 { return c.DeadLettered[reason] }))
			s.lifetime(e, labels("queue_type", typeLabel(t), "dead_letter_strategy", "disabled"),
				s.counters().ofType(t, func(c *queue.Counters) uint64 { return c.Dropped[reason] }))
		}
	}}
}

func drops(s *scrape, e *encoder) {
	for reason := record.Rejected; reason < record.Reasons; reason++ {
		s.lifetime(e, labels("reason", reason.String()), s.counters().all.Dropped[reason])
	}
}
