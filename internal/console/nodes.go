package console

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/warren/warren/internal/admin"
)

func nodeRoutes() map[string]route {
	return map[string]route{
		"nodes":       {"Nodes", showNodes, actions{"rename": renameCluster, "add": addNode, "remove": removeNode, "transfer": transferLeadership}},
		"node":        {menu: "Nodes", show: showNode},
		"plugins":     {"Plugins", showPlugins, actions{"enable": enablePlugin, "disable": disablePlugin}},
		"definitions": {"Definitions", showDefinitions, actions{"import": importDefinitions}},
	}
}

func nodeBadges(n *admin.Node) []badge {
	return badges(badge{when(n.Running, "running"), good}, badge{when(!n.Running, "down"), bad},
		badge{when(orZero(n.Vitals).MemoryAlarm, "memory alarm"), bad}, badge{when(orZero(n.Vitals).DiskAlarm, "disk alarm"), bad})
}

func showNodes(r *request) (*page, error) {
	nodes, refused := r.actor.Nodes(admin.Ranges{})
	summary, members, err := r.clusterSections()
	if err := cmp.Or(refused, err); err != nil {
		return nil, err
	}
	type row = admin.Node
	list := listing[row]{columns: []column[row]{
		words("Name", func(n *row) string { return n.Name }).as(func(n *row) cell { return named("node", "", n.Name).with(nodeBadges(n)...) }),
		figure("Memory", orDash(size), func(n *row) int64 { return orZero(n.Vitals).MemoryUsed }),
		figure("Free disk", orDash(size), func(n *row) int64 { return orZero(n.Vitals).DiskFree }),
		figure("Sockets", count, func(n *row) int { return orZero(n.Vitals).Sockets }).wide(),
		figure("Open files", count, func(n *row) int64 { return orZero(n.Vitals).Descriptors }).wide(),
		figure("Up for", orDash(millis), func(n *row) int64 { return orZero(n.Vitals).UptimeMillis }).wide(),
	}}
	rename := r.fold("Rename the cluster", "rename", "Rename", input("name", "The name that clients are told", r.server.admin.ClusterName()).needed())
	add := r.fold("Add a node", "add", "Add", input("address", "Its cluster.address", "").like("warren-4:25672").needed())
	manages := r.actor.Has(admin.Administrator)
	return (&page{Title: "Nodes", Live: true}).add(summary, list.of(r, nodes), members, when(manages && members != nil, add), when(manages, rename)), nil
}

func renameCluster(r *request) error {
	return r.done(r.actor.SetClusterName(r.field("name")), r.here(), "Renamed the cluster.")
}

func showNode(r *request) (*page, error) {
	t := r.timeline(r.actor.BrokerSpans())
	n, gone := r.actor.Node(r.name(), t.Ranges())
	o, err := r.actor.Overview(admin.Ranges{})
	if err := cmp.Or(gone, err); err != nil {
		return nil, err
	}
	if !n.Running {
		return (&page{Title: n.Name, Badges: nodeBadges(&n), Live: true}).add(
			&section{Empty: &empty{Title: "This node does not answer", Text: "Start it, or check the network to it."}}), nil
	}
	churn := func(title string, opened, closed admin.Details) *chart {
		return plot(title, t.Span, rateUnit(), curve{"Created", t.Rates(opened)}, curve{"Gone", t.Rates(closed)})
	}
	type row = admin.Endpoint
	listeners := listing[row]{title: "Listeners", columns: []column[row]{
		words("Protocol", func(e *row) string { return e.Protocol }),
		shown("Address", func(e *row) cell { return code(address(e.Address, e.Port)) }),
		shown("Certificate expires", func(e *row) cell {
			if !e.TLS {
				return text("")
			}
			return moment(e.CertificateExpiry)
		}),
	}}
	return (&page{Title: n.Name, Badges: nodeBadges(&n), Live: true}).add(
		tiles(
			tile{Name: "Memory", Value: size(float64(n.MemoryUsed)), Note: size(float64(n.Memory.Messages)) + " in messages", Tone: when(n.MemoryAlarm, bad)},
			tile{Name: "Free disk", Value: size(float64(n.DiskFree)), Tone: when(n.DiskAlarm, bad)},
			tile{Name: "Sockets", Value: count(n.Sockets), Note: when(n.SocketLimit > 0, "of "+count(n.SocketLimit))},
			tile{Name: "Open files", Value: count(n.Descriptors), Note: when(n.DescriptorLimit > 0, "of "+count(n.DescriptorLimit))},
			tile{Name: "Up for", Value: millis(float64(n.UptimeMillis))},
		),
		t.section(append(t.resources(&n),
			plot("Open files", t.Span, countUnit(), curve{"Open", t.Levels(n.Descriptors, n.DescriptorsDetails)}),
			churn("Connections", n.ConnectionCreatedDetails, n.ConnectionClosedDetails),
			churn("Channels", n.ChannelCreatedDetails, n.ChannelClosedDetails), churn("Queues", n.QueueCreatedDetails, n.QueueDeletedDetails))...),
		facts("Details",
			fact{"Version", text(o.ProductName + " " + o.ProductVersion).noting("Answers as RabbitMQ " + o.RabbitMQVersion)},
			fact{"Runtime", text(o.RuntimeFullVersion).noting(counted(n.Processors, "processor") + ", " + counted(n.Goroutines, "goroutine"))},
			fact{"Process", text(n.PID)}, fact{"Data directory", code(n.DataDir)},
			fact{"Configuration", code(strings.Join(n.ConfigFiles, "\n"))}, fact{"Log files", code(strings.Join(n.LogFiles, "\n"))},
		).half(),
		listeners.of(r, slices.DeleteFunc(o.Listeners, func(e row) bool { return e.Node != n.Name })).half(),
	), nil
}

func showPlugins(r *request) (*page, error) {
	plugins, err := r.actor.Plugins()
	type row = admin.Plugin
	list := listing[row]{columns: []column[row]{
		words("Plugin", func(p *row) string { return p.Name }).as(func(p *row) cell {
			return text(p.Name).noting(p.Description).with(badge{when(p.Running, "running"), good}, badge{when(p.Enabled && !p.Running, "not running"), warning})
		}),
		shown("", func(p *row) cell {
			if p.Enabled {
				return destroyer("Disable", r.action("disable", p.Name))
			}
			return cell{Text: "Enable", Post: r.action("enable", p.Name)}
		}),
	}}
	deprecated := listing[admin.DeprecatedFeature]{id: "deprecated-", title: "In use here, and deprecated by RabbitMQ", none: empty{Text: "Nothing."}, columns: []column[admin.DeprecatedFeature]{
		shown("Feature", func(f *admin.DeprecatedFeature) cell { return text(f.Name).noting(f.Description) }),
	}}
	flags := &section{
		Title: "Feature flags", Folded: true, Hint: "Warren reports all of RabbitMQ’s as enabled, for clients that check. There is none to switch before an upgrade.",
		Code: strings.Join(convert(r.actor.FeatureFlags(), func(f admin.FeatureFlag) string { return f.Name }), "\n"),
	}
	own := list.of(r, plugins)
	own.Hint = when(r.server.admin.InCluster(), "These are those of the leader, "+r.actor.Presence().Node+". Switch another node’s with “warren plugins” on that node.")
	return (&page{Title: "Plugins"}).add(own, deprecated.of(r, r.actor.DeprecatedFeatures(true)), flags), err
}

func enablePlugin(r *request) error {
	return r.done(r.actor.SetPlugin(r.which(0), true), r.here(), "Enabled "+r.which(0)+".")
}

func disablePlugin(r *request) error {
	if !r.confirmed() {
		return &question{
			title: "Disable " + quoted(r.which(0)) + "?", answer: "Disable the plugin",
			consequence: "Any listeners that it has close, and stay closed after a restart." +
				when(strings.Contains(r.which(0), "management"), " That ends this console and the HTTP API; “warren plugins enable” brings them back."),
		}
	}
	return r.done(r.actor.SetPlugin(r.which(0), false), r.here(), "Disabled "+r.which(0)+".")
}

func showDefinitions(r *request) (*page, error) {
	if err := r.actor.Require(admin.Administrator); err != nil {
		return nil, err
	}
	if r.query.Has("download") {
		return nil, r.exportDefinitions()
	}
	scope := vhostChoice(r.actor.VHostNames(), "The whole broker")
	export := &section{
		Title: "Export", Form: &form{Action: r.page, Submit: "Download", Hidden: []option{{"yes", "download"}}, Fields: []field{scope}},
		Hint: "Users, virtual hosts, permissions, policies, queues, exchanges and bindings, in RabbitMQ’s format. It holds password hashes, and no messages.",
	}
	upload := r.form("Import", "import", "Import", input("file", "Definitions file", "").as("file").needed(), scope,
		checkbox("confirmed", "Replace users, permissions and policies of the same name", false).needed())
	upload.Hint, upload.Form.Upload = "All of the file is applied, or none. Queues and exchanges that exist stay as they are, and nothing is deleted.", true
	return (&page{Title: "Definitions"}).add(export.half(), upload.half()), nil
}

func (r *request) exportDefinitions() error {
	definitions, err := r.actor.Export(r.vhost())
	if err != nil {
		return err
	}
	document, err := json.MarshalIndent(definitions, "", "  ")
	if err == nil {
		r.download("definitions.json", document)
	}
	return err
}

func importDefinitions(r *request) error {
	file, _, err := r.FormFile("file")
	if err != nil || !r.confirmed() {
		return invalid("choose a file, and agree to what it replaces")
	}
	defer file.Close()
	document, err := io.ReadAll(file)
	if err == nil {
		err = r.actor.Import(r.field("vhost"), document)
	}
	return r.done(err, r.here(), "Imported the definitions.")
}
