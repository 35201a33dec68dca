package cli

import "github.com/spf13/cobra"

func addDataFlag(c *cobra.Command, data *string) {
	c.Flags().StringVar(data, "data", "", "data `directory` (default $WARREN_DATA, or the user's own)")
}
