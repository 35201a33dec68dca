// Package version says which Warren this is, and which RabbitMQ it answers as.
package version

import (
	"runtime/debug"
	"strings"
)

// RabbitMQ is the release that Warren announces itself as. Clients choose
// their behaviour by it, and some parse it as exactly three numbers.
const RabbitMQ = "4.2.5"

const module = "github.com/warren/warren"

// Warren returns the version that the Go toolchain stamped on this build, or "dev".
func Warren() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "dev"
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module && strings.HasPrefix(m.Version, "v") {
			return m.Version[1:]
		}
	}
	return "dev"
}
