package admin

import (
	"slices"
	"strings"

	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
)

// FeatureFlag is one of RabbitMQ's steps in upgrading a cluster. Warren has
// none to take, but clients refuse to start unless they find them enabled.
type FeatureFlag struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	DocURL      string `json:"doc_url"`
	State       string `json:"state"`
	Stability   string `json:"stability"`
	ProvidedBy  string `json:"provided_by"`
}

const featureFlags = `classic_mirrored_queue_version classic_queue_type_delivery_support delete_ra_cluster_mqtt_node
	detailed_queues_endpoint direct_exchange_routing_v2 drop_unroutable_metric empty_basic_get_metric feature_flags_v2
	implicit_default_bindings khepri_db listener_records_in_ets maintenance_mode_status message_containers
	message_containers_deaths_v2 mqtt_v5 quorum_queue quorum_queue_non_voters rabbit_exchange_type_local_random
	rabbit_mqtt_qos0_queue rabbitmq_4.0.0 rabbitmq_4.1.0 rabbitmq_4.2.0 restart_streams stream_filtering stream_queue
	stream_sac_coordinator_unblock_group stream_single_active_consumer stream_update_config_command
	tracking_records_in_ets user_limits virtual_host_metadata`

// FeatureFlags lists the flags of the RabbitMQ release that Warren answers as.
func (u *Actor) FeatureFlags() []FeatureFlag {
	return convert(strings.Fields(featureFlags), func(name string) FeatureFlag {
		return FeatureFlag{name, "Reported for compatibility; it switches nothing in Warren", "", "enabled", "required", "rabbit"}
	})
}

// EnableFeatureFlag succeeds for any flag that is listed, since all are enabled.
func (u *Actor) EnableFeatureFlag(name string) error {
	if err := u.Require(Administrator); err != nil || slices.Contains(strings.Fields(featureFlags), name) {
		return err
	}
	return invalid("unsupported feature flag '%s'", name)
}

// DeprecatedFeature is something that RabbitMQ means to remove, or has removed.
type DeprecatedFeature struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	DocURL      string `json:"doc_url"`
	Phase       string `json:"deprecation_phase"`
	State       string `json:"state"`
	ProvidedBy  string `json:"provided_by"`
}

// DeprecatedFeatures lists them all, or only those that are in use.
func (u *Actor) DeprecatedFeatures(onlyUsed bool) []DeprecatedFeature {
	a, all := u.admin, []DeprecatedFeature{}
	add := func(name, description, phase, state string, used bool) {
		if used || !onlyUsed {
			all = append(all, DeprecatedFeature{name, description, "", phase, state, "rabbit"})
		}
	}
	queues := listedQueues(u.seenVHosts())
	add("transient_nonexcl_queues", "Queues that are neither durable nor exclusive", "permitted_by_default", "permitted",
		slices.ContainsFunc(queues, func(q *catalog.Queue) bool { return !q.Durable && q.Owner == 0 }))
	add("queue_master_locator", "The argument x-queue-master-locator, which has no effect", "permitted_by_default", "permitted",
		slices.ContainsFunc(queues, func(q *catalog.Queue) bool {
			_, ok := q.Arguments().Get("x-queue-master-locator")
			return ok
		}))
	add("global_qos", "A prefetch limit that a channel's consumers share", "permitted_by_default", "permitted",
		slices.ContainsFunc(a.clients(u.watches), func(c client) bool {
			return slices.ContainsFunc(c.stats.Channels, func(ch engine.ChannelStats) bool { return ch.GlobalPrefetch > 0 })
		}))
	add("classic_queue_mirroring", "Policies with ha-mode, which has no effect", "removed", "denied",
		slices.ContainsFunc(catalog.All[*catalog.Policy](a.catalog), func(p *catalog.Policy) bool {
			return p.Definition["ha-mode"] != nil && u.sees(p.VHost)
		}))
	return all
}
