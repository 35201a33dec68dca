package node

import (
	"math"
	"runtime/debug"
	"testing"

	"github.com/warren/warren/internal/config"
)

func TestSoftMemoryLimit(t *testing.T) {
	const unset, gigabyte = math.MaxInt64, 1_000_000_000
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for name, c := range map[string]struct {
		watermark    string
		ownsProcess  bool
		before, want int64
	}{
		"below the container's":    {"6GB", true, unset, 9 * gigabyte},
		"never below the alarm's":  {"20GB", true, unset, 20 * gigabyte},
		"GOMEMLIMIT has the say":   {"6GB", true, 7 * gigabyte, 7 * gigabyte},
		"a host program's is kept": {"6GB", false, unset, unset},
	} {
		settings := "total_memory_available_override_value = 10GB\nvm_memory_high_watermark.absolute = " + c.watermark
		cfg, _, err := config.Parse("settings", []byte(settings), func(string) string { return "" })
		if err != nil {
			t.Fatal(err)
		}
		debug.SetMemoryLimit(c.before)
		newMemory(&cfg, c.ownsProcess)
		if got := debug.SetMemoryLimit(-1); got != c.want {
			t.Errorf("%s: the limit is %d, want %d", name, got, c.want)
		}
	}
}
