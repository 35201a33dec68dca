package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/cli/datadir"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/vfs"
)

func checkCommand(p Process) *cobra.Command {
	var data string
	var repair bool
	c := &cobra.Command{
		Use:   "check [DIRECTORY]",
		Short: "Verify a stopped broker's data directory, or repair it",
		Long: "Reads every stored message and verifies its checksum. Without --repair it changes nothing.\n" +
			"The exit code is 0 if the directory is sound or has been repaired, 65 if it is damaged, and 1 if it could not be checked.",
		Example: "  warren check --data /var/lib/warren\n  warren check --data /var/lib/warren --repair",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				if data != "" {
					return errors.New("the directory is named twice; give it as an argument or with --data")
				}
				data = args[0]
			}
			dir, err := datadir.Find(data, p.Getenv)
			if err != nil {
				return err
			}
			defer context.AfterFunc(c.Context(), func() { render.Linef(p.Stderr, "Still checking; interrupt again to give up.") })()
			return check(p, dir, repair)
		},
	}
	addDataFlag(c, &data)
	c.Flags().BoolVar(&repair, "repair", false, "keep all that is sound, and set the damaged files aside")
	return c
}

// openData opens a directory that a broker has used.
func openData(dir string) (vfs.FS, error) {
	// Opening the directory would create it, and leave a lock file in one that is not a broker's.
	if _, err := os.Stat(filepath.Join(dir, checkpoint.ManifestName)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a Warren data directory: there is no %s there; name the right one with --data", dir, checkpoint.ManifestName)
	} else if err != nil {
		return nil, err
	}
	return vfs.Dir(dir)
}

func check(p Process, dir string, repair bool) error {
	disk, err := openData(dir)
	if err != nil {
		return err
	}
	bar := newProgress(p.Stderr, "checking", unknownTotal)
	report, err := engine.Check(disk, engine.CheckOptions{Repair: repair, Progress: func(done, total int64) {
		if bar.GetMax64() != total {
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(done)
	}})
	_ = bar.Finish()
	printFindings(p.Stdout, report)
	switch err = errors.Join(err, datadir.ReturnToOwner(dir)); {
	case errors.Is(err, checkpoint.ErrDamagedManifest):
		return exit.Data.Errorf("%w", err)
	case err != nil:
		return err
	}
	sound := count(report.Messages, "message") + " in " + count(report.Queues, "queue")
	switch {
	case len(report.Findings) == 0:
		render.Linef(p.Stdout, "%s is sound: %s.", dir, sound)
	case repair:
		render.Linef(p.Stdout, "%s is repaired, and keeps %s. The broker can be started.", dir, sound)
	default:
		return exit.Data.Errorf("%s is damaged; restore a backup, or run this again with --repair to keep the %s that can be read", dir, sound)
	}
	return nil
}

func printFindings(w io.Writer, report engine.Report) {
	for _, finding := range report.Findings {
		render.Linef(w, "damaged: %s", finding)
	}
	for _, loss := range report.Losses {
		render.Linef(w, "lost: %s of queue %q in vhost %q", count(loss.Messages, "message"), loss.Queue, loss.VHost)
	}
	for _, name := range report.SetAside {
		render.Linef(w, "set aside: %s, which the broker does not need", name)
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
