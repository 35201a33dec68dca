package admin

import (
	"archive/tar"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"runtime"
	"slices"
	"time"
)

// Status is what an operator asks first.
type Status struct {
	Node        string `json:"node"`
	ClusterName string `json:"cluster_name"`
	Versions
	GoVersion     string   `json:"go_version"`
	OS            string   `json:"os"`
	PID           int      `json:"pid"`
	UptimeSeconds int64    `json:"uptime_seconds"`
	DataDir       string   `json:"data_directory"`
	ConfigFiles   []string `json:"config_files"`
	LogFiles      []string `json:"log_files"`
	LogLevel      string   `json:"log_level"`
	Alarms        []string `json:"alarms"`

	MemoryUsed      int64 `json:"memory_used"`
	MemoryLimit     int64 `json:"memory_limit"`
	MemoryTotal     int64 `json:"memory_total"`
	DiskFree        int64 `json:"disk_free"`
	DiskFreeLimit   int64 `json:"disk_free_limit"`
	Descriptors     int   `json:"fd_used"`
	DescriptorLimit int   `json:"fd_total"`
	ConnectionLimit int   `json:"connection_limit"`

	Totals struct {
		VHosts int `json:"vhosts"`
		ObjectTotals
	} `json:"totals"`
	Plugins   []Plugin   `json:"plugins"`
	Listeners []Endpoint `json:"listeners"`
}

// Status returns the node's status, with the totals of its whole cluster.
func (u *Actor) Status() (Status, error) {
	if err := u.Require(Administrator); err != nil {
		return Status{}, err
	}
	a := u.admin
	info, usage, limits, vhosts := a.host.Info(), a.host.Usage(), a.engine.Status(), a.catalog.VHosts()
	s := Status{
		Node: info.Name, ClusterName: a.ClusterName(), Versions: versions(), GoVersion: runtime.Version(), OS: runtime.GOOS,
		PID: os.Getpid(), UptimeSeconds: int64(time.Since(info.StartedAt).Seconds()), DataDir: info.DataDir,
		ConfigFiles: orEmpty(info.ConfigFiles), LogFiles: orEmpty(info.LogFiles), LogLevel: levelName(a.host.LogLevel()), Alarms: a.alarms(),
		MemoryUsed: usage.MemoryBytes, MemoryLimit: limits.MemoryBytes, MemoryTotal: usage.TotalMemoryBytes,
		DiskFree: a.diskFree(), DiskFreeLimit: limits.DiskFreeBytes,
		Descriptors: usage.Descriptors, DescriptorLimit: usage.DescriptorLimit, ConnectionLimit: usage.ConnectionLimit,
		Plugins: orEmpty(a.host.Plugins()), Listeners: a.endpoints(),
	}
	if c := a.clusterStatus(); follows(c) { // a replica knows of no connection or consumer
		if leaders, err := ask[Status](a, c.Leader, "/warren/status"); err == nil {
			s.Totals = leaders.Totals
			return s, nil
		}
	}
	s.Totals.VHosts, s.Totals.ObjectTotals = len(vhosts), a.takeCensus(vhosts, nil).totalsWith(a.clients(u.watches))
	return s, nil
}

// Plugins lists the built-in plugins.
func (u *Actor) Plugins() ([]Plugin, error) {
	if err := u.Require(Administrator); err != nil {
		return nil, err
	}
	return orEmpty(u.admin.host.Plugins()), nil
}

// SetPlugin starts or stops a plugin, and has that remembered.
func (u *Actor) SetPlugin(name string, enabled bool) error {
	plugins, err := u.Plugins()
	if !slices.ContainsFunc(plugins, func(p Plugin) bool { return p.Name == name }) {
		return cmp.Or(err, missing("plugin", name))
	}
	if err := u.admin.host.SetPlugin(name, enabled); err != nil {
		return refusal(Conflict, "%v", err)
	}
	u.audit("switched a plugin", "plugin", name, "enabled", enabled)
	return nil
}

// Stop asks the node to shut down, and does not wait. Before that it calls
// accepted, which is the last sure chance to answer whoever asked.
func (u *Actor) Stop(accepted func()) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	u.audit("stopping on request")
	accepted()
	u.admin.host.Stop()
	return nil
}

// Amount is a number of bytes, or a share of the machine's memory.
type Amount struct {
	Bytes    *int64   `json:"bytes"`
	Relative *float64 `json:"relative"`
}

// SetMemoryLimit changes, until a restart, how much memory blocks publishers.
func (u *Actor) SetMemoryLimit(a Amount) error {
	return u.setLimit("changed the memory limit", a, 1, u.admin.engine.SetMemoryLimit)
}

// SetDiskFreeLimit changes, until a restart, how little free disk blocks publishers.
func (u *Actor) SetDiskFreeLimit(a Amount) error {
	return u.setLimit("changed the limit of free disk", a, 1000, u.admin.engine.SetDiskFreeLimit)
}

func (u *Actor) setLimit(what string, a Amount, maxRelative float64, set func(int64)) error {
	var size int64
	switch err := u.Require(Administrator); {
	case err != nil:
		return err
	case a.Relative == nil && a.Bytes != nil && *a.Bytes >= 0:
		size = *a.Bytes
	case a.Bytes == nil && a.Relative != nil && *a.Relative >= 0 && *a.Relative <= maxRelative:
		size = int64(min(*a.Relative*float64(u.admin.host.Usage().TotalMemoryBytes), 1<<62))
	default:
		return invalid("give either bytes, 0 or more, or relative, from 0 to %v", maxRelative)
	}
	set(size)
	u.audit(what, "bytes", size)
	return nil
}

// SetLogLevel changes, until a restart, the least level that is logged.
func (u *Actor) SetLogLevel(name string) error {
	at := slices.IndexFunc(logLevels, func(l logLevel) bool { return l.name == name })
	switch err := u.Require(Administrator); {
	case err != nil:
		return err
	case at < 0:
		return invalid("unknown log level '%s': use debug, info, warning, error, critical or none", name)
	}
	u.audit("changing the log level", "to", name)
	u.admin.host.SetLogLevel(logLevels[at].level)
	return nil
}

type logLevel struct {
	name  string
	level slog.Level
}

var logLevels = []logLevel{
	{"debug", slog.LevelDebug}, {"info", slog.LevelInfo}, {"notice", slog.LevelInfo + 2}, {"warning", slog.LevelWarn},
	{"error", slog.LevelError}, {"critical", slog.LevelError + 4}, {"none", math.MaxInt32},
}

func levelName(level slog.Level) string {
	for _, l := range logLevels {
		if level <= l.level {
			return l.name
		}
	}
	return "none"
}

// Backup writes a tar archive of a data directory that holds all that is
// durable now. After a failure the archive lacks its manifest and its end.
func (u *Actor) Backup(w io.Writer) error {
	if err := u.Require(Administrator); err != nil {
		return err
	}
	archive, now := tar.NewWriter(w), time.Now().Truncate(time.Second)
	err := u.admin.engine.Backup(func(name string, size int64, contents io.Reader) error {
		err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: now})
		if err == nil {
			_, err = io.Copy(archive, contents)
		}
		return err
	})
	if err != nil {
		u.admin.options.Logger.Error("a backup failed", "error", err)
		return fmt.Errorf("back up: %w", err)
	}
	u.audit("took a backup")
	return archive.Close()
}
