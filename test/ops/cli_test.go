package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/internal/cli"
)

type output struct {
	box                     box
	command, stdout, stderr string
	code                    int
}

func (o output) String() string {
	return fmt.Sprintf("%s: exit code %d\nstdout: %s\nstderr: %s", o.command, o.code, o.stdout, o.stderr)
}

// runWithInput runs a command line in this process, with WARREN_DATA naming the box's broker.
// The line is split at spaces, and extra arguments follow it as they are.
func (b box) runWithInput(stdin, line string, extra ...string) output {
	args := slices.Concat(strings.Fields(b.expand(line)), extra)
	ctx, cancel := context.WithTimeout(b.t.Context(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	code := cli.Run(ctx, cli.Process{
		Args: args, Stdin: strings.NewReader(b.expand(stdin)), Stdout: &stdout, Stderr: &stderr,
		Getenv: func(name string) string { return map[string]string{"WARREN_DATA": b.broker.dataDir}[name] },
	})
	return output{b, strings.Join(args, " "), stdout.String(), stderr.String(), code}
}

// run runs a command that has to succeed.
func (b box) run(line string, extra ...string) output {
	b.t.Helper()
	return b.runWithInput("", line, extra...).exits(0)
}

// fails runs a command that has to exit with this code and explain itself on standard error.
func (b box) fails(code int, line string, extra ...string) output {
	b.t.Helper()
	o := b.runWithInput("", line, extra...).exits(code)
	if strings.TrimSpace(o.stderr) == "" {
		b.t.Fatalf("nothing on standard error from %v", o)
	}
	return o
}

func (o output) exits(code int) output {
	o.box.t.Helper()
	if o.code != code {
		o.box.t.Fatalf("want exit code %d from %v", code, o)
	}
	return o
}

func (o output) lines() []string {
	if o.stdout == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(o.stdout, "\n"), "\n")
}

// cells turns a row written with " | " between its cells into the tab-separated form.
func (o output) cells(row string) string {
	return strings.ReplaceAll(o.box.expand(row), " | ", "\t")
}

// below checks that the output has this table header, and returns what follows it.
func (o output) below(header string) output {
	o.box.t.Helper()
	_, rest, ok := strings.Cut("\n"+o.stdout, "\n"+o.cells(header)+"\n")
	if !ok {
		o.box.t.Fatalf("no header %q from %v", o.cells(header), o)
	}
	o.stdout = rest
	return o
}

// rows checks that the output is just these rows, in any order.
func (o output) rows(want ...string) {
	o.box.t.Helper()
	var rows []string
	for _, row := range want {
		rows = append(rows, o.cells(row))
	}
	equal(o.box.t, o.command, slices.Sorted(slices.Values(o.lines())), slices.Sorted(slices.Values(rows)))
}

func (o output) hasRow(row string) output {
	o.box.t.Helper()
	if !slices.Contains(o.lines(), o.cells(row)) {
		o.box.t.Fatalf("no row %q from %v", o.cells(row), o)
	}
	return o
}

// json reads all of standard output as one JSON document.
func (o output) json() reply {
	return reply{box: o.box, request: o.command, body: []byte(o.stdout)}
}

// says checks that this text is in the output or among the errors.
func (o output) says(text string) output {
	o.box.t.Helper()
	if !strings.Contains(o.stdout+o.stderr, o.box.expand(text)) {
		o.box.t.Fatalf("no %q from %v", o.box.expand(text), o)
	}
	return o
}

func (o output) omits(text string) output {
	o.box.t.Helper()
	if strings.Contains(o.stdout+o.stderr, text) {
		o.box.t.Fatalf("%q is in the output of %v", text, o)
	}
	return o
}

// stoppedBroker returns a box whose commands are meant for a data directory with no broker in it.
func stoppedBroker(t *testing.T, dir string) box { return box{t: t, broker: &broker{dataDir: dir}} }

// url returns the address of the management API with the box's login.
func (b box) url() string {
	return strings.Replace(b.broker.httpURL, "//", "//"+b.login+":"+b.secret+"@", 1)
}
