// Package repair is `warren queue`: looking at the messages of a queue,
// mending them, and changing the queue in place. Results go to standard
// output, and progress and questions to standard error.
package repair

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

// NewProgress makes a bar that counts bytes. A total of -1 is unknown.
type NewProgress func(w io.Writer, doing string, total int64) *progressbar.ProgressBar

// tool is what the commands share.
type tool struct {
	target      client.Target
	vhost       string
	exchange    bool
	yes         bool
	newProgress NewProgress
}

// Command returns `warren queue`.
func Command(getenv func(string) string, newProgress NewProgress) *cobra.Command {
	t := &tool{target: client.Target{Getenv: getenv}, newProgress: newProgress}
	root := &cobra.Command{
		Use: "queue", Short: "Browse, replay, move, delete, export and import messages; edit a queue",
		Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				return exit.Usage.Errorf("there is no command '%s'; see `%s --help`", args[0], c.CommandPath())
			}
			return c.Help()
		},
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return exit.Usage.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	t.target.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVarP(&t.vhost, "vhost", "p", "/", "virtual host `name`")
	root.AddCommand(t.browse(), t.repair(admin.Replay), t.repair(admin.Move), t.repair(admin.Delete),
		t.export(), t.importMessages(), t.release(), t.edit(), t.settings())
	return root
}

// A call is one run of a command. Its first argument names the queue.
type call struct {
	*tool
	ctx         context.Context
	broker      *client.Client
	args        []string
	path        string // of the queue, below /warren
	in          io.Reader
	out, errOut io.Writer
}

// command takes a use whose words after the first are its arguments; one in brackets may be left out.
func (t *tool) command(use, help, example string, run func(*call) error) *cobra.Command {
	most := strings.Count(use, " ")
	return &cobra.Command{Use: use, Short: help, Example: "  warren queue " + example, RunE: func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > most || len(args) < most-strings.Count(use, "[") {
			return exit.Usage.Errorf("the form is `warren queue %s`", use)
		}
		c := &call{tool: t, ctx: cmd.Context(), args: args, in: cmd.InOrStdin(), out: cmd.OutOrStdout(), errOut: cmd.ErrOrStderr()}
		names := map[string]string{"kind": c.kind() + "s", "vhost": t.vhost, "name": args[0]}
		if c.path, err = client.Path("/{kind}/{vhost}/{name}", func(key string) string { return names[key] }); err != nil {
			return err
		}
		if c.broker, err = t.target.Open(); err != nil {
			return err
		}
		defer c.broker.Close()
		return coded(run(c))
	}}
}

func coded(err error) error {
	switch {
	case err == nil:
		return nil
	case client.Refused(err, http.StatusUnauthorized, http.StatusForbidden):
		return exit.Denied.Errorf("%w", err)
	case client.Refused(err, http.StatusBadRequest, http.StatusNotFound):
		return exit.Data.Errorf("%w", err)
	}
	return exit.Of(err, exit.Unavailable).Errorf("%w", err)
}

func (c *call) kind() string {
	if c.exchange {
		return "exchange"
	}
	return "queue"
}

func (c *call) request(operation string, body any) client.Request {
	return client.Request{Method: http.MethodPost, Path: "/warren" + c.path + "/" + operation, Body: body}
}

func (c *call) post(operation string, body, result any) error {
	_, err := c.broker.Do(c.ctx, c.request(operation, body), result)
	return err
}

// progress returns a bar that counts messages.
func (c *call) progress(doing string) *progressbar.ProgressBar {
	bar := c.newProgress(c.errOut, doing, -1)
	progressbar.OptionShowBytes(false)(bar)
	return bar
}

func (t *tool) addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&t.yes, "yes", "y", false, "do not ask first")
}

// mayAsk reports whether a person is there to answer, and wants to.
func (c *call) mayAsk() bool {
	file, ok := c.in.(*os.File)
	return !c.yes && ok && term.IsTerminal(int(file.Fd()))
}

// ask fails unless the answer is yes.
func (c *call) ask(question string) error {
	_, _ = io.WriteString(c.errOut, render.Line(question)+" [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read cannot be interrupted, and ends with the process
		line, _ := bufio.NewReader(c.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-c.ctx.Done():
	}
	return exit.Failure.Errorf("nothing was changed")
}
