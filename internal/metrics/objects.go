package metrics

import (
	"math"

	"github.com/warren/warren/internal/engine"
)

func queueMetrics() []metric {
	type stats = engine.QueueStats
	const coarse, full, delivery = "queue_coarse_metrics", "queue_metrics", "queue_delivery_metrics"
	each := kindOf[stats](func(s *scrape) objects[stats] { return s.queues() })
	return []metric{
		{name: "rabbitmq_queue_info", families: coarse + " queue_consumer_count " + full, help: "Each queue's type. It has no aggregate.",
			samples: func(s *scrape, e *encoder) {
				types := map[string]string{}
				for _, t := range queueTypes() {
					types[t] = "," + labels("queue_type", typeLabel(t), "membership", "leader")
				}
				queues := s.queues()
				for i, own := range queues.labels {
					e.sample(own+types[typeOf(queues.items[i].Queue)], 1)
				}
			}},
		each.sum("rabbitmq_queue_messages_ready", coarse, "Messages waiting for a consumer.", func(q *stats) int64 { return int64(q.Ready.Messages) }),
		each.sum("rabbitmq_queue_messages_unacked", coarse, "Messages delivered and not yet settled.",
			func(q *stats) int64 { return int64(q.Unacknowledged.Messages) }),
		each.sum("rabbitmq_queue_messages", coarse, "Both together, and those that wait for a retry.",
			func(q *stats) int64 { return int64(q.Ready.Messages + q.Unacknowledged.Messages + q.Delayed.Messages) }),
		each.sum("rabbitmq_queue_messages_ready_bytes", full, "Body bytes of the waiting messages.", func(q *stats) int64 { return q.Ready.Bytes }),
		each.sum("rabbitmq_queue_messages_unacked_bytes", full, "Body bytes of the unsettled ones.", func(q *stats) int64 { return q.Unacknowledged.Bytes }),
		each.sum("rabbitmq_queue_messages_bytes", full, "Both together, and those that wait for a retry.",
			func(q *stats) int64 { return q.Ready.Bytes + q.Unacknowledged.Bytes + q.Delayed.Bytes }),
		each.sum("rabbitmq_queue_messages_persistent", full, "Messages that would survive a restart.", func(q *stats) int64 { return int64(q.Persistent.Messages) }),
		each.sum("rabbitmq_queue_messages_persistent_bytes", full, "Their body bytes.", func(q *stats) int64 { return q.Persistent.Bytes }),
		each.sum("rabbitmq_queue_consumers", "queue_consumer_count "+full, "Consumers of a queue.", func(q *stats) int64 { return int64(q.Consumers) }),
		each.sum("rabbitmq_queue_process_memory_bytes", full, "Roughly the memory of a queue's bookkeeping, without bodies.",
			func(q *stats) int64 { return q.MemoryBytes }),
		each.fold("warren_queue_oldest_message_age_seconds", full, "How long the first ready message has waited, or 0. The aggregate is the greatest.", math.Max,
			func(s *scrape, q *stats) float64 {
				if q.OldestMillis == 0 {
					return 0
				}
				return float64(max(s.now.UnixMilli()-q.OldestMillis, 0)) / 1000
			}),
		each.sum("warren_queue_deduplication_ids", full, "Ids that a queue remembers.", func(q *stats) int64 { return int64(q.IDs) }),
		each.sum("warren_queue_messages_parked", full, "Dead letters kept on their queue because they could go nowhere.",
			func(q *stats) int64 { return int64(q.Parked.Messages) }),
		each.sum("warren_queue_messages_delayed", full, "Messages that are not yet due.", func(q *stats) int64 { return int64(q.Delayed.Messages) }),
		each.sum("warren_queue_messages_deduplicated_total", full, "Publishes that a queue left out as duplicates.",
			func(q *stats) int64 { return int64(q.Counters.Duplicates) }),
		each.sum("warren_queue_messages_dropped_total", full, "Messages that left a queue unacknowledged and went nowhere.",
			func(q *stats) (n int64) {
				for _, count := range q.Counters.Dropped {
					n += int64(count)
				}
				return n
			}),

		each.sum("rabbitmq_queue_messages_published_total", "channel_queue_exchange_metrics", "Messages that a queue has taken.",
			func(q *stats) int64 { return int64(q.Counters.Published) }),
		each.sum("rabbitmq_queue_exchange_messages_published_total", "queue_exchange_metrics", "The same, under RabbitMQ's newer name.",
			func(q *stats) int64 { return int64(q.Counters.Published) }),
		each.sum("rabbitmq_queue_messages_delivered_ack_total", delivery, "Deliveries to consumers that acknowledge.",
			func(q *stats) int64 { return int64(q.Counters.Delivered[0][0]) }),
		each.sum("rabbitmq_queue_messages_delivered_total", delivery, "Deliveries to consumers that do not.",
			func(q *stats) int64 { return int64(q.Counters.Delivered[0][1]) }),
		each.sum("rabbitmq_queue_get_ack_total", delivery, "Deliveries by basic.get that need an acknowledgement.",
			func(q *stats) int64 { return int64(q.Counters.Delivered[1][0]) }),
		each.sum("rabbitmq_queue_get_total", delivery, "Deliveries by basic.get that need none.", func(q *stats) int64 { return int64(q.Counters.Delivered[1][1]) }),
		each.sum("rabbitmq_queue_get_empty_total", delivery, "Calls of basic.get that found nothing.", func(q *stats) int64 { return int64(q.Counters.EmptyGets) }),
		each.sum("rabbitmq_queue_messages_redelivered_total", delivery, "Redeliveries.", func(q *stats) int64 { return int64(q.Counters.Redelivered) }),
		each.sum("rabbitmq_queue_messages_acked_total", delivery, "Deliveries acknowledged.", func(q *stats) int64 { return int64(q.Counters.Acked) }),
	}
}

func exchangeMetrics() []metric {
	type stats = engine.ExchangeStats
	each := kindOf[stats](func(s *scrape) objects[stats] { return s.exchanges() })
	return []metric{
		each.sum("rabbitmq_exchange_messages_published_total", "exchange_metrics", "Messages published to an exchange.",
			func(x *stats) int64 { return int64(x.In) }),
		each.sum("warren_exchange_messages_routed_total", "exchange_metrics", "Copies of them that queues got.", func(x *stats) int64 { return int64(x.Out) }),
		each.sum("warren_exchange_messages_delayed", "exchange_metrics", "Messages that an exchange holds until they are due.",
			func(x *stats) int64 { return int64(x.Delayed.Messages) }),
		each.sum("warren_exchange_messages_parked", "exchange_metrics", "Messages that it keeps because they could go nowhere when due.",
			func(x *stats) int64 { return int64(x.Parked.Messages) }),
		each.sum("warren_exchange_messages_deduplicated_total", "exchange_metrics", "Duplicates that an exchange has confirmed and dropped.",
			func(x *stats) int64 { return int64(x.Duplicates) }),
		each.sum("warren_exchange_deduplication_ids", "exchange_metrics", "Ids that an exchange remembers.", func(x *stats) int64 { return int64(x.IDs) }),
		{name: "rabbitmq_cluster_vhost_status", families: "vhost_status", help: "1 for each virtual host.",
			samples: func(s *scrape, e *encoder) {
				for _, v := range s.includedVHosts() {
					e.sample(labels("vhost", v.Name), 1)
				}
			}},
		{name: "rabbitmq_cluster_exchange_name", families: "exchange_names", help: "1 for each exchange that has a name.",
			samples: func(s *scrape, e *encoder) { namedExchanges(s, e, func(_, _ string) int { return 1 }) }},
		{name: "rabbitmq_cluster_exchange_bindings", families: "exchange_bindings", help: "Bindings that an exchange is the source of.",
			samples: func(s *scrape, e *encoder) {
				counts := map[[2]string]int{}
				for _, v := range s.includedVHosts() {
					for _, b := range v.Bindings() {
						counts[[2]string{v.Name, b.Source}]++
					}
				}
				namedExchanges(s, e, func(vhost, name string) int { return counts[[2]string{vhost, name}] })
			}},
	}
}

func namedExchanges(s *scrape, e *encoder, value func(vhost, name string) int) {
	exchanges := s.exchanges()
	for i, own := range exchanges.labels {
		if x := exchanges.items[i].Exchange; x.Name != "" {
			e.sample(own+","+labels("type", x.Type), float64(value(x.VHost, x.Name)))
		}
	}
}

func connectionMetrics() []metric {
	const coarse = "connection_coarse_metrics"
	each := kindOf[connection](func(s *scrape) objects[connection] { return s.connections() })
	return []metric{
		each.sum("rabbitmq_connection_incoming_bytes_total", coarse, "Bytes received on a connection.", func(c *connection) int64 { return int64(c.received) }),
		each.sum("rabbitmq_connection_outgoing_bytes_total", coarse, "Bytes sent on it.", func(c *connection) int64 { return int64(c.sent) }),
		each.sum("rabbitmq_connection_channels", "connection_metrics", "Its channels.", func(c *connection) int64 { return int64(len(c.stats.Channels)) }),
	}
}

func channelMetrics() []metric {
	const state, publishing, consuming = "channel_metrics", "channel_exchange_metrics", "channel_queue_metrics"
	each := kindOf[channel](func(s *scrape) objects[channel] { return s.channels() })
	return []metric{
		each.sum("rabbitmq_channel_consumers", state, "Consumers on a channel.", func(ch *channel) int64 { return int64(len(ch.Consumers)) }),
		each.sum("rabbitmq_channel_messages_unacked", state, "Its deliveries not yet settled.", func(ch *channel) int64 { return int64(ch.Unacknowledged) }),
		each.sum("rabbitmq_channel_messages_unconfirmed", state, "Its publishes not yet confirmed.", func(ch *channel) int64 { return int64(ch.Unconfirmed) }),
		each.sum("rabbitmq_channel_acks_uncommitted", state, "Settlements in its open transaction.", func(ch *channel) int64 { return int64(ch.UncommittedAcks) }),
		each.sum("rabbitmq_consumer_prefetch", state, "Its prefetch for each consumer.", func(ch *channel) int64 { return int64(ch.Prefetch) }),
		each.sum("rabbitmq_channel_prefetch", state, "Its prefetch for all together.", func(ch *channel) int64 { return int64(ch.GlobalPrefetch) }),
		each.sum("rabbitmq_channel_messages_published_total", publishing, "Messages published on it.", func(ch *channel) int64 { return int64(ch.Published) }),
		each.sum("rabbitmq_channel_messages_confirmed_total", publishing, "Those confirmed.", func(ch *channel) int64 { return int64(ch.Confirmed) }),
		each.sum("rabbitmq_channel_messages_redelivered_total", consuming, "Redeliveries on it.", func(ch *channel) int64 { return int64(ch.Redelivered) }),
		each.sum("rabbitmq_channel_messages_acked_total", consuming, "Deliveries acknowledged on it.", func(ch *channel) int64 { return int64(ch.AckCount) }),
	}
}
