package node

import (
	"log/slog"
	"os"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/socket"
)

// Info implements admin.Host.
func (n *Node) Info() admin.HostInfo {
	cfg := &n.options.Config
	return admin.HostInfo{
		Name: cfg.NodeName, StartedAt: n.startedAt, DataDir: n.options.Disk.Path(""), ConfigFiles: cfg.Files, LogFiles: n.options.Log.files(),
	}
}

// Usage implements admin.Host.
func (n *Node) Usage() admin.Usage {
	quota := n.listeners.quota
	return admin.Usage{
		MemoryBytes: processMemory(), TotalMemoryBytes: n.memory.total,
		Descriptors: openDescriptors(), DescriptorLimit: int(socket.DescriptorLimit()),
		Connections: int(quota.Open()), ConnectionLimit: int(quota.Max),
	}
}

// openDescriptors returns 0 on a system that does not list them.
func openDescriptors() int {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return max(len(names)-1, 0) // less the one that it is read through
}

// LogLevel implements admin.Host.
func (n *Node) LogLevel() slog.Level { return n.options.Log.level() }

// SetLogLevel implements admin.Host.
func (n *Node) SetLogLevel(level slog.Level) { n.options.Log.setLevel(level) }

// Stop implements admin.Host.
func (n *Node) Stop() { n.askToStop() }
