package cluster

import (
	"context"
	"log/slog"
	"strings"

	"go.etcd.io/raft/v3"
)

// raftLogger gives Raft's lines the debug level, and does not format them for nothing.
type raftLogger struct {
	*raft.DefaultLogger
	to *slog.Logger
}

func newRaftLogger(to *slog.Logger) raftLogger {
	return raftLogger{&raft.DefaultLogger{Logger: slog.NewLogLogger(to.Handler(), slog.LevelDebug)}, to}
}

// Infof leaves out what Raft says for most entries when writes overlap.
func (l raftLogger) Infof(format string, args ...any) {
	if l.to.Enabled(context.Background(), slog.LevelDebug) && !strings.Contains(format, "unstable log") {
		l.DefaultLogger.Infof(format, args...)
	}
}
