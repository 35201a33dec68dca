package ctl

import (
	"slices"
	"strings"
)

// whyAbsent explains a command of RabbitMQ's that means nothing here, or returns "".
// These fail, so that a script does not go on in the belief that one has had its effect.
func whyAbsent(name string) string {
	for _, kind := range []struct{ why, names string }{
		{"Warren does not run on Erlang", `eval eval_file exec force_gc remote_shell observer maybe_stuck runtime_thread_stats
			erlang_version erlang_cookie_hash erlang_cookie_sources command_line_arguments os_env resolve_hostname resolver_info
			list_network_interfaces schema_info`},
		{"the broker starts and stops as a whole; use `stop`, and switch listeners with `warren plugins`",
			"stop_app suspend_listeners resume_listeners restart_vhost reconcile_vhosts"},
		{"stop the broker and remove its data directory instead", "reset force_reset"},
		{"a cluster is formed by its settings, and shown and changed with `warren cluster`", `change_cluster_node_type
			rename_cluster_node update_cluster_nodes discover_peers has_reached_target_cluster_size metadata_store_status`},
		{"a node serves only with a majority; if that is lost for good, see `warren cluster recover --help`", "force_boot force_standalone_khepri_boot"},
		{"every node holds every queue, under one leader; see `warren cluster --help`", `grow shrink rebalance add_member delete_member
			force_checkpoint reclaim_quorum_memory list_unresponsive_queues check_if_new_quorum_queue_replicas_have_finished_initial_sync`},
		{"Warren has no mirrored queues", `sync_queue cancel_sync_queue remove_classic_queue_mirroring_from_policies
			check_if_node_is_mirror_sync_critical check_if_cluster_has_classic_queue_mirroring_policy
			list_policies_with_classic_queue_mirroring list_operator_policies_with_classic_queue_mirroring`},
		{"Warren has no streams", "stream_status coordinator_status"},
		{"Warren has no firehose or event stream", "trace_on trace_off consume_event_stream"},
		{"settings are not encrypted; keep a secret in a file that only the broker may read", "encode decode encrypt_conf_value decrypt_conf_value list_ciphers list_hashes"},
		{"read the log where `log_location` says that it is", "log_tail log_tail_stream rotate_logs"},
		{"the disk is always watched; move its limit with set_disk_free_limit", "activate_free_disk_space_monitoring deactivate_free_disk_space_monitoring"},
		{"use `status`, the list commands and the Prometheus metrics", `report environment memory_breakdown message_size_stats reset_stats_db
			list_node_auth_attempt_stats reset_node_auth_attempt_metrics enable_auth_attempt_source_tracking
			disable_auth_attempt_source_tracking consistent_hash_exchange_ring_state`},
		{"use `list_queues name policy`", "list_policies_that_match"},
		{"use check_certificate_expiration, or `openssl s_client`", "certificates cipher_suites tls_versions"},
		{"use `warren admin get queue=NAME`", "peek"},
	} {
		if slices.Contains(strings.Fields(kind.names), name) {
			return kind.why
		}
	}
	return ""
}
