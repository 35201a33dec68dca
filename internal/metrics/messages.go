package metrics

import (
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/record"
)

const protocol = "amqp091"

// messageMetrics count from the start, whatever has become of the queues and connections since.
func messageMetrics() []metric {
	return []metric{
		byProtocol("rabbitmq_global_publishers", "Open channels that have published.",
			func(s *scrape) int {
				return total(s.channels(), func(ch *channel) int { return oneIf(ch.Published > 0) })
			}),
		byProtocol("rabbitmq_global_consumers", "Consumers.", consumers),
		byProtocol("rabbitmq_global_messages_received_total", "Messages published.", func(s *scrape) uint64 { return s.status.Published }),
		byProtocol("rabbitmq_global_messages_received_confirm_total", "Those that ask for a confirm.", func(s *scrape) uint64 { return s.status.Confirmable }),
		byProtocol("rabbitmq_global_messages_confirmed_total", "Those confirmed.", func(s *scrape) uint64 { return s.status.Confirmed }),
		byProtocol("rabbitmq_global_messages_routed_total", "Copies routed to queues.", func(s *scrape) uint64 { return s.status.Routed }),
		byProtocol("rabbitmq_global_messages_unroutable_dropped_total", "Messages that reached no queue and were dropped.",
			func(s *scrape) uint64 { return s.status.Unroutable }),
		byProtocol("rabbitmq_global_messages_unroutable_returned_total", "Messages that reached no queue and were returned.",
			func(s *scrape) uint64 { return s.status.Returned }),

		byQueueType("rabbitmq_global_messages_delivered_total", "Deliveries of every kind.",
			func(c *queue.Counters) uint64 {
				return c.Delivered[0][0] + c.Delivered[0][1] + c.Delivered[1][0] + c.Delivered[1][1]
			}),
		byQueueType("rabbitmq_global_messages_delivered_consume_manual_ack_total", "Deliveries to consumers that acknowledge.",
			func(c *queue.Counters) uint64 { return c.Delivered[0][0] }),
		byQueueType("rabbitmq_global_messages_delivered_consume_auto_ack_total", "Deliveries to consumers that do not.",
			func(c *queue.Counters) uint64 { return c.Delivered[0][1] }),
		byQueueType("rabbitmq_global_messages_delivered_get_manual_ack_total", "Deliveries by basic.get that need an acknowledgement.",
			func(c *queue.Counters) uint64 { return c.Delivered[1][0] }),
		byQueueType("rabbitmq_global_messages_delivered_get_auto_ack_total", "Deliveries by basic.get that need none.",
			func(c *queue.Counters) uint64 { return c.Delivered[1][1] }),
		byQueueType("rabbitmq_global_messages_get_empty_total", "Calls of basic.get that found nothing.", func(c *queue.Counters) uint64 { return c.EmptyGets }),
		byQueueType("rabbitmq_global_messages_redelivered_total", "Redeliveries.", func(c *queue.Counters) uint64 { return c.Redelivered }),
		byQueueType("rabbitmq_global_messages_acknowledged_total", "Deliveries acknowledged.", func(c *queue.Counters) uint64 { return c.Acked }),

		deaths(record.Expired, "Messages that expired."),
		deaths(record.MaxLength, "Messages pushed out by a length limit."),
		deaths(record.Rejected, "Messages rejected and not requeued."),
		deaths(record.DeliveryLimit, "Messages that passed their delivery limit."),
		{name: "warren_messages_dropped_total", help: "Messages that left a queue unacknowledged and went nowhere, by reason.", samples: drops},
		byQueueType("warren_messages_refused_total", "Publishes that a full queue refused.", func(c *queue.Counters) uint64 { return c.Refused }),
	}
}

func byProtocol[N number](name, help string, value func(*scrape) N) metric {
	return metric{name: name, help: help, samples: func(s *scrape, e *encoder) { e.sample(labels("protocol", protocol), float64(value(s))) }}
}

// lifetime writes a series that is summed over all the queues that there have been.
func (s *scrape) lifetime(e *encoder, labels string, count uint64) {
	e.sample(labels, s.neverLower(e.name+labels, float64(count)))
}

func queueTypes() []string { return []string{queue.Classic, queue.Quorum} }

func byQueueType(name, help string, count func(*queue.Counters) uint64) metric {
	return metric{name: name, help: help, samples: func(s *scrape, e *encoder) {
		for _, t := range queueTypes() {
			s.lifetime(e, labels("protocol", protocol, "queue_type", typeLabel(t)), s.counters().ofType(t, count))
		}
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
