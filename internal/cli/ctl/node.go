package ctl

import (
	"errors"
	"io/fs"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/datadir"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/config"
)

const (
	pollInterval = 20 * time.Millisecond
	awaitSeconds = 300
)

func nodeCommands() []command {
	return []command{
		{usage: "stop [<pidfile>]", help: "Stop the broker, and wait until it has", timeoutSeconds: noTimeout,
			options: []option{{name: "idempotent", help: "succeed if it is not running"}},
			banner:  "Stopping and halting node {node} ...",
			run: func(c *call) error {
				if err := c.stop(true); !c.isOn("idempotent") || !isStopped(err) {
					return err
				}
				return nil
			}},
		{usage: "shutdown", help: "Stop the broker, and wait until it has", timeoutSeconds: noTimeout,
			options: []option{{name: "wait", help: "the default"}, {name: "no-wait", help: "return at once"}},
			banner:  "Shutting down RabbitMQ node {node} ...", run: func(c *call) error { return c.stop(!c.isOn("no-wait")) }},
		{usage: "await_startup", help: "Wait until the broker serves clients", example: "--timeout 30", timeoutSeconds: awaitSeconds, run: (*call).awaitStartup},
		{usage: "start_app", help: "Succeed if the broker is running: it has no application to start apart", banner: "Starting node {node} ...", run: (*call).identify},
		{usage: "set_cluster_name <name>", help: "Set the name that clients see", example: "orders-eu", banner: "Setting cluster name to {1} ...",
			run: func(c *call) error { return c.put("/cluster-name", client.Object{"name": c.arg(1)}) }},
		{usage: "set_vm_memory_high_watermark <fraction|absolute> [<size>]", help: "Set the memory limit, until a restart",
			example: "absolute 2GB", run: setMemoryLimit},
		{usage: "set_disk_free_limit <size|mem_relative> [<fraction>]", help: "Set the free space that raises the disk alarm, until a restart",
			example: "5GB", run: setDiskLimit},
		{usage: "set_log_level <level>", help: "Set the log level, until a restart", example: "debug", banner: `Setting log level to "{1}" ...`,
			words: []string{"debug", "info", "warning", "error", "critical", "none"},
			run:   func(c *call) error { return c.put("/warren/log-level", client.Object{"level": c.arg(1)}) }},
		{usage: "enable_feature_flag <name|all>", help: "Succeed if a feature flag is known: all are always enabled", example: "all",
			options: []option{{name: "opt-in", help: "accepted"}, {name: "experimental", help: "accepted"}}, run: enableFeatureFlag},
	}
}

// isStopped tells a broker that is not running from one that this user may not reach.
func isStopped(err error) bool { return client.IsUnreachable(err) && !errors.Is(err, fs.ErrPermission) }

func (c *call) pause(d time.Duration) {
	select {
	case <-c.ctx.Done():
	case <-time.After(d):
	}
}

// await repeats a probe until it is done, and returns its last word from before the time was up.
func (c *call) await(probe func() (done bool, err error)) error {
	var last error
	for ; c.ctx.Err() == nil; c.pause(pollInterval) {
		if done, err := probe(); done && err == nil {
			return nil
		} else if c.ctx.Err() == nil {
			if last = err; done {
				break
			}
		}
	}
	if last == nil {
		return c.ctx.Err()
	}
	return last
}

func (c *call) awaitStartup() error {
	return c.await(func() (bool, error) {
		p, err := c.presence()
		if err == nil && p.Problem != "" {
			return false, outOfService(p)
		}
		return !isStopped(err) && !client.Refused(err, http.StatusServiceUnavailable), err
	})
}

// stop can wait for the data directory's release, so that a script may start another broker on it next.
func (c *call) stop(wait bool) error {
	dir, dirErr := c.target.Directory() // while the socket still marks it
	if err := c.send(http.MethodPost, "/warren/stop", nil); err != nil || !wait {
		return err
	}
	return c.await(func() (bool, error) {
		if client.IsUnreachable(c.get("/warren/node", nil)) && (c.target.Remote() || dirErr != nil || !datadir.InUse(dir)) {
			return true, nil
		}
		return false, errors.New("the broker is still stopping")
	})
}

func setMemoryLimit(c *call) error {
	const path = "/warren/memory-limit"
	switch {
	case len(c.args) == 1:
		c.banner("Setting memory threshold on {node} to {1} ...")
		return c.setFraction(path, c.arg(1), 1)
	case c.arg(1) == "absolute":
		c.banner("Setting memory threshold on {node} to {2} bytes ...")
		return c.setSize(path, c.arg(2))
	}
	return misuse(c.cmd, "too many arguments")
}

func setDiskLimit(c *call) error {
	const path = "/warren/disk-free-limit"
	switch {
	case len(c.args) == 1:
		c.banner("Setting disk free limit on {node} to {1} bytes ...")
		return c.setSize(path, c.arg(1))
	case c.arg(1) == "mem_relative":
		c.banner("Setting disk free limit on {node} to {2} times the total RAM ...")
		return c.setFraction(path, c.arg(2), math.MaxFloat64)
	}
	return misuse(c.cmd, "too many arguments")
}

func (c *call) setFraction(path, text string, most float64) error {
	if fraction, err := strconv.ParseFloat(text, 64); err == nil && fraction >= 0 && fraction <= most {
		return c.put(path, client.Object{"relative": fraction})
	}
	return exit.Data.Errorf("'%s' is not a fraction of the memory, such as 0.6. Usage: %s", text, c.cmd.UseLine())
}

func (c *call) setSize(path, text string) error {
	// A size reads here as it does in the settings file.
	parsed, _, err := config.Parse("", []byte("disk_free_limit.absolute = "+text), func(string) string { return "" })
	if err != nil || strings.ContainsAny(text, "#\n") {
		return exit.Data.Errorf("'%s' is not a size, such as 500MB or 2GiB. Usage: %s", text, c.cmd.UseLine())
	}
	return c.put(path, client.Object{"bytes": parsed.DiskFreeLimit.Bytes})
}

type featureFlag struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

func enableFeatureFlag(c *call) error {
	var flags []featureFlag
	if err := c.get("/feature-flags", &flags); err != nil {
		return err
	}
	if c.arg(1) == "all" {
		c.banner("Enabling all feature flags ...")
		return nil
	}
	c.banner(`Enabling feature flag "{1}" ...`)
	if !slices.Contains(flags, featureFlag{c.arg(1), "enabled"}) {
		return exit.Usage.Errorf("This feature flag is not supported by node %s; list_feature_flags shows those that are", c.lookup("node"))
	}
	return nil
}
