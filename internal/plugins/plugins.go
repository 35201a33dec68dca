// Package plugins knows RabbitMQ's plugins by name, and the file that lists the
// enabled ones. Warren loads no code: a plugin is a part of it that can be
// switched on, or one that is always there.
package plugins

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/internal/spelling"
)

// The plugins that open listeners.
const (
	Management = "rabbitmq_management"
	Prometheus = "rabbitmq_prometheus"
	MQTT       = "rabbitmq_mqtt"
	WebMQTT    = "rabbitmq_web_mqtt"
)

const (
	managementAgent = "rabbitmq_management_agent"
	webDispatch     = "rabbitmq_web_dispatch"
)

// Plugin describes a plugin.
type Plugin struct {
	Name, Description string
	// Dependencies are enabled with it.
	Dependencies []string
	// BuiltIn says that it works whether or not it is enabled.
	BuiltIn bool
}

// All returns the plugins, by name.
func All() []Plugin {
	return []Plugin{
		{Name: "rabbitmq_auth_mechanism_ssl", Description: "Login by client certificate (SASL EXTERNAL)", BuiltIn: true},
		{Name: "rabbitmq_consistent_hash_exchange", Description: "The x-consistent-hash exchange type", BuiltIn: true},
		{Name: "rabbitmq_delayed_message_exchange", Description: "The x-delayed-message exchange type", BuiltIn: true},
		{Name: Management, Description: "The management HTTP API", Dependencies: []string{webDispatch, managementAgent}},
		{Name: managementAgent, Description: "Statistics for management", Dependencies: []string{webDispatch}, BuiltIn: true},
		{Name: "rabbitmq_message_deduplication", Description: "Deduplication on queues and exchanges", BuiltIn: true},
		{Name: MQTT, Description: "MQTT"},
		{Name: Prometheus, Description: "Prometheus metrics", Dependencies: []string{managementAgent, webDispatch}},
		{Name: webDispatch, Description: "The HTTP server", BuiltIn: true},
		{Name: WebMQTT, Description: "MQTT over WebSocket", Dependencies: []string{MQTT}},
	}
}

// Defaults returns the plugins that are enabled until a file says otherwise.
func Defaults() []string { return []string{Management, Prometheus} }

// Canonical returns a name as RabbitMQ spells it, which is never with hyphens.
func Canonical(name string) string { return strings.ReplaceAll(name, "-", "_") }

// Find returns the plugin with a name, in either spelling.
func Find(name string) (Plugin, error) {
	var names []string
	for _, p := range All() {
		if p.Name == Canonical(name) {
			return p, nil
		}
		names = append(names, p.Name)
	}
	if nearest, ok := spelling.Nearest("rabbitmq_"+strings.TrimPrefix(Canonical(name), "rabbitmq_"), names); ok {
		return Plugin{}, fmt.Errorf("there is no plugin %q in Warren; did you mean %s?", name, nearest)
	}
	return Plugin{}, fmt.Errorf("there is no plugin %q in Warren; `warren plugins list` shows those that it has", name)
}

// WithDependencies returns the known plugins among names and all that they need, sorted.
func WithDependencies(names []string) []string {
	var all []string
	for _, name := range names {
		if p, err := Find(name); err == nil {
			all = append(append(all, p.Name), WithDependencies(p.Dependencies)...)
		}
	}
	return sorted(all)
}

// Enable returns the list of explicitly enabled plugins with names added.
func Enable(enabled []string, names ...string) ([]string, error) {
	enabled = slices.Clone(enabled)
	for _, name := range names {
		p, err := Find(name)
		if err != nil {
			return nil, err
		}
		enabled = append(enabled, p.Name)
	}
	return sorted(enabled), nil
}

// Disable returns the list without names, and without the plugins that need
// them. A name that Warren does not know can be disabled if it is in the list.
func Disable(enabled []string, names ...string) ([]string, error) {
	left := slices.Clone(enabled)
	for _, name := range names {
		if _, err := Find(name); err != nil && !slices.Contains(enabled, Canonical(name)) {
			return nil, err
		}
		left = slices.DeleteFunc(left, func(other string) bool {
			return other == Canonical(name) || slices.Contains(WithDependencies([]string{other}), Canonical(name))
		})
	}
	return left, nil
}

func sorted(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
