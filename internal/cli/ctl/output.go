package ctl

import (
	"fmt"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/render"
)

func (c *call) wantsJSON() bool { return c.formatter == "json" }

// chatty reports whether a person is reading, rather than a program.
func (c *call) chatty() bool { return !c.quiet && !c.silent && !c.wantsJSON() && c.formatter != "csv" }

// banner prints the lines of a template for a person.
func (c *call) banner(template string) {
	if c.chatty() {
		for line := range strings.Lines(template) {
			c.line("%s", c.expand(strings.TrimSuffix(line, "\n")))
		}
	}
}

func (c *call) line(format string, args ...any) { render.Linef(c.cmd.OutOrStdout(), format, args...) }

func (c *call) printJSON(value any) error { return render.JSON(c.cmd.OutOrStdout(), value, "") }

// say prints a command's outcome as a sentence.
func (c *call) say(format string, args ...any) error {
	if c.wantsJSON() {
		return c.printJSON(client.Object{"result": "ok", "node": c.lookup("node"), "message": fmt.Sprintf(format, args...)})
	}
	if !c.silent {
		c.line(format, args...)
	}
	return nil
}

// value prints what a command was asked for.
func (c *call) value(text string) error {
	if c.wantsJSON() {
		return c.printJSON(client.Object{"result": "ok", "value": text})
	}
	c.line("%s", text)
	return nil
}

func (c *call) table(t render.Table) error {
	t.Headless = c.headless || c.silent
	return t.Print(c.cmd.OutOrStdout(), formats[c.formatter])
}

// A section is a titled part of a report.
type section struct {
	title string
	lines []string
}

func (c *call) sections(sections ...section) error {
	for i, s := range sections {
		if i > 0 {
			c.line("")
		}
		c.line("%s", s.title)
		c.line("")
		if len(s.lines) == 0 {
			c.line("(none)")
		}
		for _, line := range s.lines {
			c.line("%s", line)
		}
	}
	return nil
}

// each returns a line for each item.
func each[T any](items []T, line func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = line(item)
	}
	return lines
}
