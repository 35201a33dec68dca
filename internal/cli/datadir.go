package cli

import (
	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/cli/datadir"
)

func addDataFlag(c *cobra.Command, data *string) {
	c.Flags().StringVar(data, "data", "", "data `directory` (default $WARREN_DATA, or the user's own)")
}

func dataDirectory(given string, getenv func(string) string) (string, error) {
	return datadir.Choose(given, getenv)
}
