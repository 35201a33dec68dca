package ctl

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/datadir"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/plugins"
	"github.com/warren/warren/internal/version"
	"github.com/warren/warren/internal/vfs"
)

// switchCommands are also rabbitmqctl's, where guides tend to put them.
func switchCommands() []command {
	all := []option{{name: "all", help: "every plugin"}}
	return []command{
		{usage: "enable [<plugin>...]", help: "Switch plugins on, now and after a restart", example: "rabbitmq_mqtt", options: all, words: pluginNames(),
			run: changePlugins("Enabling", plugins.Enable)},
		{usage: "disable [<plugin>...]", help: "Switch plugins off, with those that need them", example: "rabbitmq_prometheus", options: all, words: pluginNames(),
			run: changePlugins("Disabling", plugins.Disable)},
	}
}

func pluginCommands() []command {
	return []command{
		{usage: "set [<plugin>...]", help: "Switch these plugins on, and the others off", example: "rabbitmq_management", words: pluginNames(),
			run: changePlugins("Enabling", func(_ []string, names ...string) ([]string, error) { return plugins.Enable(nil, names...) })},
		{usage: "list [<pattern>]", help: "List the plugins", example: "-e -m", run: withPlugins(listPlugins), options: []option{
			{name: "enabled", short: "E", help: "only those enabled explicitly"},
			{name: "implicitly-enabled", short: "e", help: "only those enabled, explicitly or not"},
			{name: "minimal", short: "m", help: "only the names"},
			{name: "verbose", short: "v", help: "with descriptions"},
		}},
		{usage: "is_enabled <plugin>...", help: "Fail unless these plugins are enabled", example: "rabbitmq_management", words: pluginNames(),
			run: withPlugins(checkEnabled)},
		{usage: "directories", help: "Print the path of the enabled-plugins file", run: func(c *call) error {
			file, _, err := c.pluginsFile()
			if err != nil {
				return err
			}
			return c.report("enabled_plugins_file", file, []string{"Enabled plugins file: " + file})
		}},
	}
}

func pluginNames() []string {
	return each(plugins.All(), func(p plugins.Plugin) string { return p.Name })
}

// pluginState is what the broker says, or with no broker what its file says.
type pluginState struct {
	live              bool
	explicit, running []string
}

func (s pluginState) enabled() []string { return plugins.WithDependencies(s.explicit) }

func (c *call) pluginsFile() (file, dataDir string, err error) {
	if c.target.Remote() {
		return "", "", misuse(c.cmd, "a remote broker's enabled-plugins file is out of reach; run this on its machine")
	}
	if file = c.target.Getenv(plugins.FileVariable); file != "" {
		return file, "", nil
	}
	dataDir, err = c.target.Directory()
	return plugins.File("", dataDir), dataDir, err
}

func withPlugins(run func(*call, pluginState) error) func(*call) error {
	return func(c *call) error {
		s, err := c.pluginState()
		if err != nil {
			return err
		}
		return run(c, s)
	}
}

func (c *call) pluginState() (s pluginState, err error) {
	if c.online && c.offline {
		return s, misuse(c.cmd, "--online and --offline exclude each other")
	}
	if !c.offline {
		if s, err = c.livePlugins(); c.online || c.target.Remote() || !isStopped(err) {
			return s, err
		}
	}
	file, _, err := c.pluginsFile()
	if err != nil {
		return s, err
	}
	explicit, err := plugins.Read(file)
	return pluginState{explicit: explicit}, err
}

// plugin is one in the API's list, where it is enabled also if another needs it.
type plugin struct {
	Name             string
	Enabled, Running bool
}

func pluginsThat(all []plugin, test func(plugin) bool) (names []string) {
	for _, p := range all {
		if test(p) {
			names = append(names, p.Name)
		}
	}
	return names
}

// livePlugins counts a plugin as explicitly enabled if no other needs it.
func (c *call) livePlugins() (pluginState, error) {
	var all []plugin
	err := c.get("/warren/plugins", &all)
	enabled := pluginsThat(all, func(p plugin) bool { return p.Enabled })
	return pluginState{
		live:    true,
		running: pluginsThat(all, func(p plugin) bool { return p.Running }),
		explicit: pluginsThat(all, func(p plugin) bool {
			return p.Enabled && !slices.Contains(plugins.WithDependencies(without(enabled, []string{p.Name})), p.Name)
		}),
	}, err
}

func changePlugins(doing string, change func(enabled []string, names ...string) ([]string, error)) func(*call) error {
	return withPlugins(func(c *call, before pluginState) error {
		names := each(splitList(strings.Join(c.args, ",")), plugins.Canonical)
		if c.cmd.Name() != "set" {
			if c.isOn("all") == (len(names) > 0) {
				return misuse(c.cmd, "name some plugins, or give --all")
			} else if c.isOn("all") {
				names = pluginNames()
			}
		}
		c.banner(doing + " plugins on node {node}:")
		c.indented("", names)
		explicit, err := change(before.explicit, names...)
		if err != nil {
			return exit.Software.Errorf("%w", err)
		}
		after := pluginState{explicit: explicit}
		if before.live {
			after, err = c.switchPlugins(names, before, after)
		} else {
			err = c.rememberPlugins(explicit)
		}
		if err != nil {
			return err
		}
		return c.reportChange(before, after)
	})
}

// switchPlugins enables first, so that a plugin which is needed before and after never stops.
func (c *call) switchPlugins(names []string, before, wanted pluginState) (pluginState, error) {
	on, off := names, without(before.enabled(), wanted.enabled())
	if c.cmd.Name() == "disable" {
		on, off = nil, names // the broker knows which of their dependencies were enabled in their own right
	}
	// Management goes last, since it may be what answers these requests.
	others := without(off, plugins.WithDependencies([]string{plugins.Management}))
	for i, name := range slices.Concat(on, others, without(off, others)) {
		if err := c.put("/warren/plugins/"+client.Segment(name), client.Object{"enabled": i < len(on)}); err != nil {
			return wanted, err
		}
	}
	if wanted.live = true; c.target.Remote() && !slices.Contains(wanted.enabled(), plugins.Management) {
		return wanted, nil
	}
	return c.livePlugins()
}

func (c *call) rememberPlugins(explicit []string) error {
	file, dataDir, err := c.pluginsFile()
	if err != nil {
		return err
	}
	if _, err := vfs.Dir(filepath.Dir(file)); err != nil { // an image's build comes before its first start
		return err
	}
	if err := plugins.Write(file, explicit); err != nil || dataDir == "" {
		return err
	}
	return datadir.ReturnToOwner(dataDir)
}

func without(names, others []string) []string {
	return slices.DeleteFunc(append([]string{}, names...), func(name string) bool { return slices.Contains(others, name) })
}

// indented lists names for a person, below a title if there is one.
func (c *call) indented(title string, names []string) {
	if c.chatty() && len(names) > 0 {
		c.banner(title)
		for _, name := range names {
			c.line("  %s", name)
		}
	}
}

func (c *call) reportChange(before, after pluginState) error {
	enabled, disabled := without(after.enabled(), before.enabled()), without(before.enabled(), after.enabled())
	if c.wantsJSON() {
		mode := map[bool]string{true: "online", false: "offline"}[after.live]
		return c.printJSON(client.Object{"mode": mode, "set": without(after.enabled(), nil), "enabled": enabled, "disabled": disabled})
	}
	c.indented("The following plugins have been configured:", after.enabled())
	c.indented("The following plugins have been enabled:", enabled)
	c.indented("The following plugins have been disabled:", disabled)
	if len(enabled)+len(disabled) == 0 {
		c.banner("Plugin configuration unchanged.")
	} else if !after.live {
		c.banner("Offline change; changes will take effect at broker restart.")
	}
	return nil
}

func checkEnabled(c *call, s pluginState) error {
	names := each(c.args, plugins.Canonical)
	if missing := without(names, s.enabled()); len(missing) > 0 {
		return fmt.Errorf("not enabled: %s. Enabled plugins and dependencies: %s", strings.Join(missing, ", "), strings.Join(s.enabled(), ", "))
	}
	if len(names) == 1 {
		return c.say("Plugin %s is enabled on node %s", names[0], c.lookup("node"))
	}
	return c.say("Plugins %s are enabled on node %s", strings.Join(names, ", "), c.lookup("node"))
}

// pluginRow is a line of the list, as JSON shows it.
type pluginRow struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Enabled string `json:"enabled"`
	Running bool   `json:"running"`

	about plugins.Plugin
}

func (s pluginState) rows(c *call, pattern *regexp.Regexp) []pluginRow {
	rows := []pluginRow{}
	for _, p := range plugins.All() {
		row := pluginRow{p.Name, version.RabbitMQ, "not_enabled", slices.Contains(s.running, p.Name), p}
		wanted := !c.isOn("enabled") && !c.isOn("implicitly-enabled")
		if slices.Contains(s.explicit, p.Name) {
			row.Enabled, wanted = "enabled", true
		} else if slices.Contains(s.enabled(), p.Name) {
			row.Enabled, wanted = "implicit", wanted || c.isOn("implicitly-enabled")
		}
		if wanted && pattern.MatchString(p.Name) {
			rows = append(rows, row)
		}
	}
	return rows
}

func listPlugins(c *call, s pluginState) error {
	if len(c.args) == 0 {
		c.args = []string{".*"}
	}
	pattern, err := regexp.Compile(c.arg(1))
	if err != nil {
		return misuse(c.cmd, err.Error())
	}
	rows := s.rows(c, pattern)
	if c.wantsJSON() {
		return c.printJSON(client.Object{"status": map[bool]string{true: "running", false: "node_down"}[s.live], "format": "normal", "plugins": rows})
	}
	c.banner(`Listing plugins with pattern "{1}" ...`)
	if !c.isOn("minimal") {
		state := map[bool]string{true: "* = running on {node}", false: "[no broker was asked: status not shown]"}[s.live]
		c.banner(" Configured: E = explicitly enabled; e = implicitly enabled\n | Status: " + state + "\n |/")
	}
	width := 0
	for _, row := range rows {
		width = max(width, len(row.Name))
	}
	for _, row := range rows {
		marks := fmt.Sprintf("[%1s%1s]", map[string]string{"enabled": "E", "implicit": "e"}[row.Enabled], map[bool]string{true: "*"}[row.Running])
		switch {
		case c.isOn("minimal"):
			c.line("%s", row.Name)
		case c.isOn("verbose"):
			c.line("%s %s", marks, row.Name)
			c.line("     Version:      %s", row.Version)
			c.line("     Dependencies: [%s]", strings.Join(row.about.Dependencies, ","))
			c.line("     Description:  %s", row.about.Description)
		default:
			c.line("%s %-*s %s", marks, width, row.Name, row.Version)
		}
	}
	return nil
}
