package cli

import (
	"cmp"
	"errors"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

func addDataFlag(c *cobra.Command, data *string) {
	c.Flags().StringVar(data, "data", "", "data `directory` (default $WARREN_DATA, or the user's own)")
}

// dataDirectory returns the one given, or the one in the environment, or the
// place where the system keeps a user's application data.
func dataDirectory(given string, getenv func(string) string) (string, error) {
	if dir := cmp.Or(given, getenv("WARREN_DATA")); dir != "" {
		return dir, nil
	}
	switch home := getenv("HOME"); {
	case runtime.GOOS == "windows" && getenv("LocalAppData") != "":
		return filepath.Join(getenv("LocalAppData"), "warren"), nil
	case filepath.IsAbs(getenv("XDG_DATA_HOME")):
		return filepath.Join(getenv("XDG_DATA_HOME"), "warren"), nil
	case home == "":
		return "", errors.New("there is no home directory to keep data in; name a directory with --data or WARREN_DATA")
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "warren"), nil
	default:
		return filepath.Join(home, ".local", "share", "warren"), nil
	}
}
