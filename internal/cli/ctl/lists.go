package ctl

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

func listCommands() []command {
	return slices.Concat(trafficLists(), accessLists(), settingLists(), limitLists())
}

func queueListing() listing {
	return listing{path: "/queues/{vhost}", defaults: "name messages",
		keep: func(c *call, _ client.Object) bool { return c.online || !c.offline }, // no queue is ever down
		columns: slices.Concat(
			columns(textCell, `name durable auto_delete exclusive type state policy operator_policy leader=node
				exclusive_consumer_tag single_active_consumer_tag consumer_utilisation consumer_capacity`),
			columns(countCell, `messages messages_ready messages_unacknowledged messages_persistent message_bytes
				message_bytes_ready message_bytes_unacknowledged message_bytes_persistent consumers memory`),
			columns(textCell, "head_message_timestamp messages_ram messages_ready_ram messages_unacknowledged_ram message_bytes_ram"), // unmeasured
			columns(argumentsCell, "arguments"),
			columns(pairsCell(binary), "effective_policy_definition"),
			columns(listCell, "members online"),
			columns(pidCell, "pid=name owner_pid=owner_pid_details.name"))}
}

func listQueues(c *call) error {
	l := queueListing()
	announce := func() {
		c.banner(fmt.Sprintf("Timeout: %.1f seconds ...\nListing queues for vhost {vhost} ...", c.timeoutSeconds))
	}
	_, notColumns := l.choose(c.args[:min(1, len(c.args))])
	if notColumns == nil {
		announce()
		return l.run(c)
	}
	// Guides write `list_queues QUEUE messages_ready`: a first word that is no column may name a queue.
	shown, err := l.choose(c.args[1:])
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(shown, func(c column) bool { return c.name == "name" }) {
		shown = append(columns(textCell, "name"), shown...)
	}
	var queue client.Object
	if err := c.get(l.path+"/{1}"+l.query(shown), &queue); client.Refused(err, http.StatusNotFound) {
		return fmt.Errorf("there is no queue '%s' in vhost '%s', and no such column: %w", c.arg(1), c.vhost, notColumns)
	} else if err != nil {
		return err
	}
	announce()
	return l.print(c, shown, []client.Object{queue})
}

func trafficLists() []command {
	connection := slices.Concat(
		columns(textCell, `name port host peer_port peer_host ssl ssl_protocol ssl_key_exchange ssl_cipher ssl_hash
			peer_cert_subject peer_cert_issuer peer_cert_validity state protocol auth_mechanism user vhost connected_at node`),
		columns(countCell, "channels timeout frame_max channel_max recv_oct send_oct"),
		columns(textCell, "recv_cnt send_cnt send_pend"), // unmeasured
		columns(argumentsCell, "client_properties"),
		columns(pidCell, "pid=name"))
	return []command{
		queueListing().command(command{usage: "list_queues [<queue>]", help: "List queues, or the one named", run: listQueues}),
		listing{path: "/exchanges/{vhost}", defaults: "name type", columns: slices.Concat(
			columns(textCell, "name type durable auto_delete internal policy"), columns(argumentsCell, "arguments")),
		}.command(command{usage: "list_exchanges", help: "List exchanges", banner: "Listing exchanges for vhost {vhost} ..."}),
		listing{path: "/bindings/{vhost}", defaults: "source_name source_kind destination_name destination_kind routing_key arguments",
			columns: slices.Concat(
				columns(textCell, "source_name=source destination_name=destination destination_kind=destination_type routing_key"),
				columns(func(any) render.Cell { return render.Plain("exchange") }, "source_kind=source"),
				columns(argumentsCell, "arguments")),
		}.command(command{usage: "list_bindings", help: "List bindings", banner: "Listing bindings for vhost {vhost}..."}),
		listing{path: "/connections", defaults: "user peer_host peer_port state", columns: connection}.
			command(command{usage: "list_connections", help: "List connections", banner: "Listing connections ..."}),
		listing{path: "/connections", defaults: "client_id conn_name", uses: "protocol",
			columns: slices.Concat(columns(textCell, "client_id=client_properties.client_id conn_name=name"), connection),
			keep:    func(_ *call, o client.Object) bool { return strings.Contains(render.Text(o["protocol"]), "MQTT") },
		}.command(command{usage: "list_mqtt_connections", help: "List MQTT connections", banner: "Listing MQTT connections ..."}),
		listing{path: "/channels", defaults: "pid user consumer_count messages_unacknowledged", columns: slices.Concat(
			columns(textCell, "name number user vhost transactional confirm state"),
			columns(countCell, `consumer_count messages_unacknowledged acks_uncommitted
				messages_unconfirmed prefetch_count global_prefetch_count`),
			columns(textCell, "messages_uncommitted"), // unmeasured
			columns(pidCell, "pid=name connection=connection_details.name")),
		}.command(command{usage: "list_channels", help: "List channels", banner: "Listing channels ..."}),
		listing{path: "/consumers/{vhost}", defaults: "queue_name channel_pid consumer_tag ack_required prefetch_count active arguments",
			columns: slices.Concat(
				columns(textCell, "queue_name=queue.name consumer_tag ack_required prefetch_count active activity_status"),
				columns(pidCell, "channel_pid=channel_details.name"), columns(argumentsCell, "arguments")),
		}.command(command{usage: "list_consumers", help: "List consumers", banner: "Listing consumers in vhost {vhost} ..."}),
	}
}

func accessLists() []command {
	vhost, user := []need{needVHost("{vhost}", exit.Data)}, []need{needUser("{1}")}
	return []command{
		listing{path: "/users", columns: slices.Concat(columns(textCell, "user=name"), columns(listCell, "tags"))}.
			command(command{usage: "list_users", help: "List users and their tags", banner: "Listing users ..."}),
		listing{path: "/vhosts", defaults: "name", columns: slices.Concat(
			columns(textCell, "name tracing default_queue_type description protected_from_deletion"),
			columns(listCell, "tags"), columns(pairsCell(atom), "cluster_state")),
		}.command(command{usage: "list_vhosts", help: "List virtual hosts", banner: "Listing vhosts ..."}),
		listing{path: "/vhosts/{vhost}/permissions", columns: columns(textCell, "user configure write read")}.
			command(command{usage: "list_permissions", help: "List the permissions in a virtual host", example: "-p shop",
				banner: `Listing permissions for vhost "{vhost}" ...`, needs: vhost}),
		listing{path: "/users/{1}/permissions", columns: columns(textCell, "vhost configure write read")}.
			command(command{usage: "list_user_permissions <username>", help: "List a user's permissions", example: "app",
				banner: `Listing permissions for user "{1}" ...`, needs: user}),
		listing{path: "/vhosts/{vhost}/topic-permissions", columns: columns(textCell, "user exchange write read")}.
			command(command{usage: "list_topic_permissions", help: "List the topic permissions in a virtual host", example: "-p shop",
				banner: `Listing topic permissions for vhost "{vhost}" ...`, needs: vhost}),
		listing{path: "/users/{1}/topic-permissions", columns: columns(textCell, "vhost exchange write read")}.
			command(command{usage: "list_user_topic_permissions <username>", help: "List a user's topic permissions", example: "app",
				banner: `Listing topic permissions for user "{1}" ...`, needs: user}),
	}
}

func settingLists() []command {
	vhost := []need{needVHost("{vhost}", exit.Data)}
	policy := slices.Concat(columns(textCell, "vhost name pattern apply-to"), columns(documentCell, "definition"), columns(countCell, "priority"))
	value := columns(documentCell, "value")
	return []command{
		listing{path: "/policies/{vhost}", columns: policy}.command(command{usage: "list_policies", help: "List policies",
			banner: `Listing policies for vhost "{vhost}" ...`, needs: vhost}),
		listing{path: "/operator-policies/{vhost}", columns: policy}.command(command{usage: "list_operator_policies",
			help: "List operator policies", banner: `Listing operator policy overrides for vhost "{vhost}" ...`, needs: vhost}),
		listing{path: "/parameters", columns: append(columns(textCell, "component name"), value...), uses: "vhost",
			keep: func(c *call, o client.Object) bool { return o["vhost"] == c.vhost },
		}.command(command{usage: "list_parameters", help: "List runtime parameters", banner: `Listing runtime parameters for vhost "{vhost}" ...`}),
		listing{path: "/global-parameters", columns: append(columns(textCell, "name"), value...)}.
			command(command{usage: "list_global_parameters", help: "List global parameters", banner: "Listing global runtime parameters ..."}),
		listing{path: "/feature-flags", defaults: "name state", columns: columns(textCell, "name state stability provided_by desc doc_url")}.
			command(command{usage: "list_feature_flags", help: "List feature flags", banner: "Listing feature flags ..."}),
		listing{path: "/deprecated-features", defaults: "name deprecation_phase",
			columns: columns(textCell, "name deprecation_phase state provided_by desc doc_url"),
		}.command(command{usage: "list_deprecated_features", help: "List deprecated features", banner: "Listing deprecated features ..."}),
	}
}
