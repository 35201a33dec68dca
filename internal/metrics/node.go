package metrics

import (
	"runtime"
	"strconv"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/version"
)

func identityMetrics() []metric {
	return []metric{
		{name: "rabbitmq_build_info", families: everyFamily, help: "The versions of Warren and of the RabbitMQ that it answers as.",
			samples: func(_ *scrape, e *encoder) {
				e.sample(labels("rabbitmq_version", version.RabbitMQ, "prometheus_plugin_version", version.RabbitMQ,
					"product_name", "Warren", "product_version", version.Warren(), "go_version", runtime.Version()), 1)
			}},
		{name: "rabbitmq_identity_info", families: everyFamily, help: "The names of the node and its cluster, which dashboards join on.",
			samples: func(s *scrape, e *encoder) {
				e.sample(labels("rabbitmq_node", s.host.Info().Name, "rabbitmq_cluster", s.options.ClusterName(), "rabbitmq_endpoint", s.endpoint), 1)
			}},
	}
}

func nodeMetrics() []metric {
	const coarse, node = "node_coarse_metrics", "node_metrics"
	return []metric{
		single("rabbitmq_process_resident_memory_bytes", coarse, "Memory in use, as the memory alarm measures it.",
			func(s *scrape) int64 { return s.usage().MemoryBytes }),
		single("rabbitmq_resident_memory_limit_bytes", node, "Memory at which publishers are blocked.",
			func(s *scrape) int64 { return s.status.MemoryBytes }),
		{name: "rabbitmq_disk_space_available_bytes", families: coarse, help: "Free space where the data is.",
			samples: func(s *scrape, e *encoder) {
				if free, err := s.broker.Engine.DiskFree(); err == nil {
					e.sample("", float64(free))
				}
			}},
		single("rabbitmq_disk_space_available_limit_bytes", node, "Free space at which publishers are blocked.",
			func(s *scrape) int64 { return s.status.DiskFreeBytes }),
		single("rabbitmq_process_open_fds", coarse, "Open files and sockets.", func(s *scrape) int { return s.usage().Descriptors }),
		single("rabbitmq_process_max_fds", node, "The limit on those.", func(s *scrape) int { return s.usage().DescriptorLimit }),
		single("rabbitmq_process_open_tcp_sockets", coarse, "Connections of every protocol.", func(s *scrape) int { return s.usage().Connections }),
		single("rabbitmq_process_max_tcp_sockets", node, "The limit on those.", func(s *scrape) int { return s.usage().ConnectionLimit }),
		single("rabbitmq_erlang_uptime_seconds", node, "Time since the broker started.",
			func(s *scrape) float64 { return s.now.Sub(s.host.Info().StartedAt).Seconds() }),
		single("process_start_time_seconds", "", "When it started, in Unix time.", func(s *scrape) int64 { return s.host.Info().StartedAt.Unix() }),
		single("go_goroutines", "", "Goroutines in the process.", func(*scrape) int { return runtime.NumGoroutine() }),

		single("rabbitmq_alarms_memory_used_watermark", "", "1 while the memory alarm is on.", func(s *scrape) int { return oneIf(s.status.MemoryAlarm) }),
		single("rabbitmq_alarms_free_disk_space_watermark", "", "1 while the disk alarm is on.", func(s *scrape) int { return oneIf(s.status.DiskAlarm) }),
		single("rabbitmq_alarms_file_descriptor_limit", "", "1 while the limit on connections is reached.",
			func(s *scrape) int { return oneIf(s.usage().Connections >= s.usage().ConnectionLimit) }),

		single("rabbitmq_io_sync_ops_total", "node_persister_metrics", "Syncs of the journal.", func(s *scrape) uint64 { return s.status.Syncs.Count }),
		single("rabbitmq_io_sync_time_seconds_total", "node_persister_metrics", "Time spent in them.",
			func(s *scrape) float64 { return s.status.Syncs.Sum.Seconds() }),
		{name: "warren_journal_sync_duration_seconds", histogram: true, samples: syncDurations,
			help: "How long each sync took, which is the least that a confirm of a persistent message waits."},
		single("warren_journal_written_bytes_total", "", "Bytes appended to the journal.", func(s *scrape) int64 { return s.status.LogBytes }),
		single("warren_message_memory_bytes", "", "Memory that holds messages and buffers.", func(s *scrape) int64 { return s.status.MessageBytes }),
	}
}

func syncDurations(s *scrape, e *encoder) {
	times, below := &s.status.Syncs, uint64(0)
	for i, count := range times.Buckets[:len(times.Buckets)-1] {
		below += count
		e.part("_bucket", labels("le", strconv.FormatFloat(float64(times.Bound(i).Microseconds())/1e6, 'g', -1, 64)), float64(below))
	}
	e.part("_bucket", labels("le", "+Inf"), float64(times.Count))
	e.part("_sum", "", times.Sum.Seconds())
	e.part("_count", "", float64(times.Count))
}

func totalMetrics() []metric {
	const churn = "connection_churn_metrics"
	return []metric{
		single("rabbitmq_connections", "", "Open connections.", func(s *scrape) int { return len(s.connections().items) }),
		single("rabbitmq_channels", "", "Open channels.", func(s *scrape) int { return len(s.channels().items) }),
		single("rabbitmq_consumers", "", "Consumers.", consumers),
		single("rabbitmq_queues", "", "Queues.", func(s *scrape) int { return len(s.queues().items) }),
		single("warren_connections_blocked", "", "Connections whose publishing an alarm holds up.",
			func(s *scrape) int {
				return total(s.connections(), func(c *connection) int { return oneIf(c.stats.Blocked) })
			}),

		single("rabbitmq_connections_opened_total", churn, "Connections opened.", func(s *scrape) uint64 { return s.churn.ConnectionsOpened }),
		single("rabbitmq_connections_closed_total", churn, "Connections closed.", func(s *scrape) uint64 { return s.churn.ConnectionsClosed }),
		single("rabbitmq_channels_opened_total", churn, "Channels opened.", func(s *scrape) uint64 { return s.churn.ChannelsOpened }),
		single("rabbitmq_channels_closed_total", churn, "Channels closed.", func(s *scrape) uint64 { return s.churn.ChannelsClosed }),
		single("rabbitmq_queues_declared_total", churn, "Declarations of queues, new or not.", func(s *scrape) uint64 { return s.status.QueuesDeclared }),
		single("rabbitmq_queues_created_total", churn, "Queues created.", func(s *scrape) uint64 { return s.status.QueuesCreated }),
		single("rabbitmq_queues_deleted_total", churn, "Queues deleted.", func(s *scrape) uint64 { return s.status.QueuesDeleted }),
	}
}

func consumers(s *scrape) int {
	return total(s.queues(), func(q *engine.QueueStats) int { return q.Consumers })
}
