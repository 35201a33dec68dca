package config

import (
	"fmt"
	"strings"
)

// Reference returns a Markdown table of the settings.
func Reference() string {
	var table strings.Builder
	table.WriteString("| Key | Variable | Default | Meaning |\n|---|---|---|---|\n")
	for _, s := range settings {
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", code(s.key), code(s.env), code(s.preset), s.help)
	}
	return table.String()
}

func code(words ...string) string {
	if list := strings.Join(words, "`, `"); list != "" {
		return "`" + list + "`"
	}
	return ""
}
