package metrics

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// encoder writes the text format. It leaves errors to the writer, which keeps the first.
type encoder struct {
	w    *bufio.Writer
	name string
	// unannounced is the metric whose heading waits for its first sample.
	unannounced *metric
}

func newEncoder(w io.Writer) *encoder { return &encoder{w: bufio.NewWriterSize(w, 64<<10)} }

func (e *encoder) begin(name string, m *metric) { e.name, e.unannounced = name, m }

// sample writes a series of the current metric. Its labels come from [labels].
func (e *encoder) sample(labels string, value float64) { e.part("", labels, value) }

// part is sample for the series of a histogram, whose names have a suffix.
func (e *encoder) part(suffix, labels string, value float64) {
	if m := e.unannounced; m != nil {
		fmt.Fprintf(e.w, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.name, m.help, m.kind())
		e.unannounced = nil
	}
	b := append(append(e.w.AvailableBuffer(), e.name...), suffix...)
	if labels != "" {
		b = append(append(append(b, '{'), labels...), '}')
	}
	if b = append(b, ' '); value == float64(int64(value)) {
		b = strconv.AppendInt(b, int64(value), 10)
	} else {
		b = strconv.AppendFloat(b, value, 'g', -1, 64)
	}
	_, _ = e.w.Write(append(b, '\n'))
}

// labels formats names and values, given in turn.
func labels(pairs ...string) string {
	var b strings.Builder
	b.Grow(64)
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(pairs[i])
		b.WriteString(`="`)
		escape(&b, pairs[i+1])
		b.WriteByte('"')
	}
	return b.String()
}

// escape writes any bytes as a label's value. One that is not UTF-8 would fail
// the whole scrape, so it becomes U+FFFD and its number, which keeps names apart.
func escape(b *strings.Builder, value string) {
	for i, r := range value {
		switch r {
		case '\\', '"':
			b.WriteByte('\\')
			b.WriteRune(r)
		case '\n':
			b.WriteString(`\n`)
		case utf8.RuneError:
			fmt.Fprintf(b, "%c%02X", r, value[i])
		default:
			b.WriteRune(r)
		}
	}
}
