package node

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/warren/warren/internal/config"
)

// Log is the broker's log, on the console and in a file.
type Log struct {
	Logger *slog.Logger

	consoleLevel, fileLevel slog.LevelVar
	file                    logFile
}

// OpenLog opens the outputs that the settings ask for.
func OpenLog(cfg config.Log, console io.Writer) (*Log, error) {
	l := new(Log)
	var handlers []slog.Handler
	if cfg.Console.On {
		handlers = append(handlers, newHandler(console, cfg.Console, &l.consoleLevel))
	}
	if cfg.File.On {
		l.file.path = cfg.Path()
		handlers = append(handlers, newHandler(&l.file, cfg.File, &l.fileLevel))
	}
	l.Logger = slog.New(slog.NewMultiHandler(handlers...))
	return l, l.Reopen()
}

func newHandler(w io.Writer, output config.LogOutput, level *slog.LevelVar) slog.Handler {
	level.Set(output.Level)
	if output.JSON {
		return slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})
	}
	return slog.NewTextHandler(w, &slog.HandlerOptions{Level: level})
}

// Reopen opens the file again by its name, for after it has been rotated. If that fails, the old one stays in use.
func (l *Log) Reopen() error {
	if l.file.path == "" {
		return nil
	}
	f, err := os.OpenFile(l.file.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return fmt.Errorf("cannot write the log: %w; create its directory, or change log.file or log.dir", err)
	}
	l.file.replace(f)
	return nil
}

// Close closes the file.
func (l *Log) Close() { l.file.replace(nil) }

func (l *Log) files() []string {
	if l.file.path == "" {
		return nil
	}
	return []string{l.file.path}
}

func (l *Log) level() slog.Level {
	if l.file.path != "" {
		return l.fileLevel.Level()
	}
	return l.consoleLevel.Level()
}

func (l *Log) setLevel(level slog.Level) {
	l.consoleLevel.Set(level)
	l.fileLevel.Set(level)
}

type logFile struct {
	path string

	mu   sync.Mutex // guards open, and is held while it is written; a leaf
	open *os.File
}

func (f *logFile) Write(b []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.open.Write(b)
}

func (f *logFile) replace(with *os.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.open.Close() // a nil file only returns an error
	f.open = with
}
