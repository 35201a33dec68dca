package console

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// count writes a whole number with its thousands apart.
func count[N int | int64 | uint64 | float64](n N) string {
	digits := strconv.FormatFloat(float64(n), 'f', 0, 64)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// counted writes a number of things, such as "1 queue".
func counted[N int | int64 | uint64](n N, noun string) string {
	return count(n) + " " + noun + when(n != 1, "s")
}

// rounded keeps a decimal only where it matters.
func rounded(n float64) string {
	if math.Abs(n) >= 100 {
		return count(n)
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
}

func rate(n float64) string { return rounded(n) + "/s" }

func scaled(n, base float64, units ...string) string {
	for len(units) > 1 && math.Abs(n) >= base {
		n, units = n/base, units[1:]
	}
	return rounded(n) + units[0]
}

func brief(n float64) string    { return scaled(n, 1000, "", "k", "M", "G", "T") }
func size(n float64) string     { return scaled(n, 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB") }
func sizeRate(n float64) string { return size(n) + "/s" }

// duration writes its two largest units at most.
func duration(d time.Duration) string {
	units := []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, " d"}, {time.Hour, " h"}, {time.Minute, " min"}, {time.Second, " s"}}
	for i, u := range units {
		if d < u.length {
			continue
		}
		written := count(int64(d/u.length)) + u.name
		if i+1 < len(units) && d < 10*u.length && d%u.length >= units[i+1].length {
			written += " " + count(int64(d%u.length/units[i+1].length)) + units[i+1].name
		}
		return written
	}
	return count(d.Milliseconds()) + " ms"
}

func millis(n float64) string { return duration(time.Duration(min(n, 9e12)) * time.Millisecond) }

func ago(d time.Duration) string {
	switch {
	case d <= -time.Second:
		return "in " + duration(d.Abs())
	case d < time.Second:
		return "just now"
	}
	return duration(d) + " ago"
}

// moment shows how long ago something was, and on hover when.
func moment(t time.Time) cell {
	return cell{Text: ago(time.Since(t)), Title: t.UTC().Format("2 Jan 2006, 15:04:05 UTC")}
}

func quoted(name string) string { return "“" + name + "”" }

// sentence makes one of an error's text.
func sentence(s string) string {
	first, n := utf8.DecodeRuneInString(s)
	if n == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + s[n:] + when(!strings.ContainsAny(s[len(s)-1:], ".?"), ".")
}
