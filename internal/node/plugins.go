package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/mqtt"
	"github.com/warren/warren/internal/plugins"
)

// starter starts a plugin. Its stop must not wait for management requests.
type starter func() (stop func(), err error)

// starters has a row for each plugin that there is something to start for.
func (n *Node) starters() map[string]starter {
	return map[string]starter{
		plugins.Management: n.startManagement,
		plugins.Prometheus: n.startPrometheus,
		plugins.MQTT:       n.startMQTT,
		plugins.WebMQTT:    n.startWebMQTT,
	}
}

// services are a node's plugins.
type services struct {
	mu       sync.Mutex // guards the fields below, and is held while plugins start and stop
	explicit []string
	running  map[string]func() // to the function that stops it
	closed   bool
	mqtt     *mqtt.Server // the last one started
}

// listed returns the explicitly enabled plugins. The file is read each time,
// since the command line and people change it too.
func (n *Node) listed(otherwise []string) ([]string, error) {
	if n.options.PluginsFile == "" {
		return otherwise, nil
	}
	return plugins.Read(n.options.PluginsFile)
}

func (n *Node) startPlugins() error {
	names, err := n.listed(n.options.Plugins)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, err := plugins.Find(name); err != nil {
			n.options.Logger.Warn("ignoring an enabled plugin", "file", n.options.PluginsFile, "cause", err)
		}
	}
	s := &n.services
	s.mu.Lock()
	defer s.mu.Unlock()
	s.explicit, s.running = names, map[string]func(){}
	return n.startMissingLocked(names)
}

func (n *Node) startMissingLocked(names []string) error {
	for _, name := range plugins.WithDependencies(names) {
		if start := n.starters()[name]; start != nil && n.services.running[name] == nil {
			stop, err := start()
			if err != nil {
				return fmt.Errorf("start %s: %w", name, err)
			}
			n.services.running[name] = stop
		}
	}
	return nil
}

// stopUnlistedLocked stops whatever s.explicit does not call for.
func (s *services) stopUnlistedLocked() {
	wanted := plugins.WithDependencies(s.explicit)
	// By name, MQTT stops before its WebSockets, whose clients are then told that it is shutting down.
	for _, name := range slices.Sorted(maps.Keys(s.running)) {
		if !slices.Contains(wanted, name) {
			s.running[name]()
			delete(s.running, name)
		}
	}
}

func (n *Node) stopPlugins() {
	s := &n.services
	s.mu.Lock()
	defer s.mu.Unlock()
	s.explicit, s.closed = nil, true
	s.stopUnlistedLocked()
}

// SetPlugin implements admin.Host. If the plugin cannot start or the choice cannot be remembered, nothing changes.
func (n *Node) SetPlugin(name string, enabled bool) error {
	change := plugins.Disable
	if enabled {
		change = plugins.Enable
	}
	s := &n.services
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the broker is stopping")
	}
	before, err := n.listed(s.explicit)
	if err != nil {
		return err
	}
	after, err := change(before, name)
	if err != nil {
		return err
	}
	defer s.stopUnlistedLocked()
	if err := n.startMissingLocked(after); err != nil {
		return err
	}
	if file := n.options.PluginsFile; file != "" && !slices.Equal(before, after) {
		if err := plugins.Write(file, after); err != nil {
			return err
		}
	}
	s.explicit = after
	n.options.Logger.Info("plugin switched", "plugin", plugins.Canonical(name), "enabled", enabled)
	return nil
}

// Plugins implements admin.Host.
func (n *Node) Plugins() (all []admin.Plugin) {
	s := &n.services
	s.mu.Lock()
	defer s.mu.Unlock()
	enabled := plugins.WithDependencies(s.explicit)
	for _, p := range plugins.All() {
		on := slices.Contains(enabled, p.Name)
		all = append(all, admin.Plugin{Name: p.Name, Description: p.Description, Enabled: on, Running: on && p.BuiltIn || s.running[p.Name] != nil})
	}
	return all
}
