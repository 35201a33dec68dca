// Package doctor is `warren doctor`, which prints a broker's findings.
package doctor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
)

// The exit codes of a broker that answered, which are those of a Nagios check.
const (
	exitWarning  exit.Code = 1
	exitCritical exit.Code = 2
)

const (
	// shownPerKind keeps one mistake in a policy for 10,000 queues from burying the rest.
	shownPerKind = 10
	timeLimit    = time.Minute
)

type options struct {
	target    client.Target
	vhost     string
	patience  time.Duration
	ignore    []string
	json, all bool
}

// Command returns the command.
func Command(getenv func(string) string) *cobra.Command {
	o := options{target: client.Target{Getenv: getenv}}
	c := &cobra.Command{
		Use:   "doctor",
		Short: "Say what is wrong with a running broker, and what to do about it",
		Long: "Prints the cause and the remedy of each finding. The exit code is 0 for none, 1 for warnings,\n" +
			"2 if any is critical, 64 for a mistake in the command line, and 69 if the broker cannot be asked.",
		Example: "  warren doctor\n  warren doctor --patience 30s --vhost shop\n  warren doctor --json --ignore parked_messages",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return exit.Usage.Errorf("doctor takes no argument; name a vhost with --vhost")
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error { return o.run(c.Context(), c.OutOrStdout()) },
	}
	c.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return exit.Usage.Errorf("%w; see `warren doctor --help`", err)
	})
	flags := c.Flags()
	o.target.AddFlags(flags)
	flags.StringVar(&o.vhost, "vhost", "", "examine only the vhost of this `name`, and the node")
	flags.DurationVar(&o.patience, "patience", admin.DefaultPatience, "how long a condition must have lasted")
	flags.StringSliceVar(&o.ignore, "ignore", nil, "`kinds` of finding to leave out")
	flags.BoolVar(&o.json, "json", false, "print a JSON list")
	flags.BoolVar(&o.all, "all", false, fmt.Sprintf("print more than %d findings of a kind", shownPerKind))
	return c
}

func (o *options) run(ctx context.Context, out io.Writer) error {
	for _, kind := range o.ignore {
		if !slices.Contains(admin.FindingKinds(), admin.FindingKind(kind)) {
			return exit.Usage.Errorf("there is no kind of finding called '%s'; the kinds are %v", kind, admin.FindingKinds())
		}
	}
	if o.patience < admin.MinPatience || o.patience > admin.MaxPatience {
		return exit.Usage.Errorf("--patience must be between %v and %v", admin.MinPatience, admin.MaxPatience)
	}
	findings, err := o.fetch(ctx)
	if err != nil {
		return exit.Of(err, exit.Unavailable).Errorf("%w", err)
	}
	findings = slices.DeleteFunc(findings, func(f admin.Finding) bool { return slices.Contains(o.ignore, string(f.Kind)) })
	if !o.json {
		o.print(out, findings)
	} else if err := render.JSON(out, findings, "  "); err != nil {
		return exit.Software.Errorf("%w", err)
	}
	switch {
	case slices.ContainsFunc(findings, func(f admin.Finding) bool { return f.Severity == admin.Critical }):
		return exitCritical.Errorf("findings: %d, of which some are critical", len(findings))
	case len(findings) > 0:
		return exitWarning.Errorf("findings: %d", len(findings))
	}
	return nil
}

func (o *options) fetch(ctx context.Context) (findings []admin.Finding, err error) {
	broker, err := o.target.Open()
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	err = broker.Get(ctx, fmt.Sprintf("/warren/findings/%s?patience=%.0f", client.Segment(o.vhost), o.patience.Seconds()), &findings)
	if o.vhost != "" && client.Refused(err, http.StatusNotFound) {
		return nil, fmt.Errorf("there is no vhost '%s'", o.vhost)
	}
	var p admin.Presence
	if client.Refused(err, http.StatusServiceUnavailable) && broker.Get(ctx, "/warren/node", &p) == nil && p.Problem != "" {
		return []admin.Finding{admin.OutOfService(p)}, nil
	}
	return findings, err
}

func (o *options) print(out io.Writer, findings []admin.Finding) {
	if len(findings) == 0 {
		render.Linef(out, "Nothing is wrong.")
	}
	seen := map[admin.FindingKind]int{}
	for i, f := range findings {
		seen[f.Kind]++
		switch hidden := seen[f.Kind] - shownPerKind; {
		case o.all || hidden <= 0:
			where := ""
			if f.VHost != "" {
				where = " in vhost '" + f.VHost + "'"
			}
			render.Linef(out, "%s: %s%s", f.Severity, f.Kind, where)
			render.Linef(out, "  %s", f.Cause)
			render.Linef(out, "  %s", f.Remedy)
			fmt.Fprintln(out)
		case i+1 == len(findings) || findings[i+1].Kind != f.Kind:
			render.Linef(out, "and %d more of %s, which --all shows", hidden, f.Kind)
			fmt.Fprintln(out)
		}
	}
}
