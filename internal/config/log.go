package config

import (
	"log/slog"
	"math"
	"path/filepath"
	"slices"
)

// Log says where the log goes.
type Log struct {
	Console, File LogOutput
	Dir, Name     string // of the file
}

// LogOutput is one place that the log can go to.
type LogOutput struct {
	On    bool
	Level slog.Level
	JSON  bool
}

// Path returns the path of the log file.
func (l Log) Path() string {
	if filepath.IsAbs(l.Name) {
		return l.Name
	}
	return filepath.Join(l.Dir, l.Name)
}

var logSettings = []setting{
	{key: "log.default.level", preset: "info",
		set:  field(logLevel, func(c *Config, v slog.Level) { c.Log.Console.Level, c.Log.File.Level = v, v }),
		help: "`debug`, `info`, `notice`, `warning`, `error`, `critical`, `alert`, `emergency` or `none`."},
	{key: "log.console", preset: "true", set: field(boolean, func(c *Config, v bool) { c.Log.Console.On = v }),
		help: "Whether to log to standard error."},
	{key: "log.console.level", set: field(logLevel, func(c *Config, v slog.Level) { c.Log.Console.Level = v }),
		help: "Overrides `log.default.level` there."},
	{key: "log.console.formatter", preset: "plaintext", set: field(isJSON, func(c *Config, v bool) { c.Log.Console.JSON = v }),
		help: "`plaintext` or `json`."},
	{key: "log.file", env: "RABBITMQ_LOGS", preset: "false", set: field(nonEmpty, setLogFile),
		help: "A file to log to as well, which SIGHUP reopens. `false` is none, and `-` is the console alone."},
	{key: "log.dir", env: "RABBITMQ_LOG_BASE", set: field(nonEmpty, func(c *Config, v string) { c.Log.Dir = v }),
		help: "The directory that a relative `log.file` is in."},
	{key: "log.file.level", set: field(logLevel, func(c *Config, v slog.Level) { c.Log.File.Level = v }),
		help: "Overrides `log.default.level` for the file."},
	{key: "log.file.formatter", preset: "plaintext", set: field(isJSON, func(c *Config, v bool) { c.Log.File.JSON = v }),
		help: "`plaintext` or `json`."},
}

func setLogFile(c *Config, name string) {
	c.Log.Name, c.Log.File.On = name, name != "false" && name != "-"
	c.Log.Console.On = c.Log.Console.On || name == "-"
}

func isJSON(text string) (bool, error) {
	format, err := oneOf("plaintext", "json")(text)
	return format == "json", err
}

func logLevel(text string) (slog.Level, error) {
	names := []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency", "none"}
	name, err := oneOf(names...)(text)
	if err != nil {
		return 0, err
	}
	levels := []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelInfo + 2, slog.LevelWarn, slog.LevelError,
		slog.LevelError + 4, slog.LevelError + 8, slog.LevelError + 12, math.MaxInt32}
	return levels[slices.Index(names, name)], nil
}
