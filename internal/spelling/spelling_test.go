package spelling

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"x-message-ttl", "x-max-length", "x-max-length-bytes", "topic", "jobs-1", "jobs-2", "café"}
	for word, want := range map[string]string{
		"x-message-ttl":            "x-message-ttl",
		"x-mesage-ttl":             "x-message-ttl",
		"x_message_ttl":            "x-message-ttl",
		"X-MESSAGE-TTL":            "x-message-ttl",
		"x-max-lnegth":             "x-max-length",
		"x-max-length-byte":        "x-max-length-bytes",
		"topci":                    "topic",
		"cafe":                     "café",
		"jobs-3":                   "jobs-1",
		"jobs-2":                   "jobs-2",
		"toxin":                    "",
		"x-expires":                "",
		"":                         "",
		strings.Repeat("x", 1<<20): "",
	} {
		if got, found := Nearest(word, known); got != want || found != (want != "") {
			t.Errorf("Nearest(%.20q) = %q, %v; want %q", word, got, found, want)
		}
	}
}

func TestDistance(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{{"", "", 0}, {"", "abc", 3}, {"ab", "ba", 1}, {"queue", "quorum", 3}, {"abcd", "badc", 2}} {
		a, b := []rune(c.a), []rune(c.b)
		if there, back := distance(a, b), distance(b, a); there != c.want || back != c.want {
			t.Errorf("%q and %q are %d and %d edits apart, want %d", c.a, c.b, there, back, c.want)
		}
	}
}
