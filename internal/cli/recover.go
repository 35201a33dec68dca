package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/cli/datadir"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/cluster"
)

func recoverCommand(p Process) *cobra.Command {
	var dir string
	c := &cobra.Command{
		Use:   "recover --data DIRECTORY",
		Short: "Make a stopped node's data a single broker's, after a majority is lost for good",
		Long: "Keeps all that is in the node's log, and forgets the cluster. It cannot be undone.\n" +
			"Messages that only the lost nodes had are gone, even confirmed ones, so restart those nodes instead if you can.\n" +
			"Afterwards the other nodes must never start with their old data: they could form the old cluster again.",
		Example: "  warren cluster recover --data /var/lib/warren",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			disk, err := openData(dir)
			if err != nil {
				return err
			}
			logger := slog.New(slog.NewTextHandler(p.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
			if err := errors.Join(cluster.Recover(disk, logger), datadir.ReturnToOwner(dir)); err != nil {
				return err
			}
			render.Linef(p.Stdout, "%s is now a single broker's. Start it without the cluster's settings, or with them beside nodes whose directories are empty.", dir)
			return nil
		},
	}
	// No directory is assumed, since the wrong one would leave a healthy cluster.
	c.Flags().StringVar(&dir, "data", "", "the survivor's data `directory`")
	_ = c.MarkFlagRequired("data")
	return c
}
