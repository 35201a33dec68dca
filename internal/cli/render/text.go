// Package render prints what a broker says. Its clients choose the names in
// it, so in every format a name stays text: it cannot move the cursor, begin a
// row or a cell, or be a spreadsheet's formula.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isCommand(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line returns text with backslash escapes for whatever a terminal would obey.
func Line(text string) string {
	return escape(strings.ToValidUTF8(text, "\ufffd"), func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func escape(text string, spell func(rune) string) string {
	if !strings.ContainsFunc(text, isCommand) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if isCommand(r) {
			b.WriteString(spell(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Linef prints one line, whatever is in its arguments.
func Linef(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, Line(fmt.Sprintf(format, args...)))
}

// Text returns a JSON value as a cell: a string as it is, null as nothing, and the rest as JSON.
func Text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return Compact(value)
}

// Compact returns a JSON value on one line.
func Compact(value any) string {
	var b bytes.Buffer
	if err := JSON(&b, value, ""); err != nil {
		return fmt.Sprint(value)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// JSON prints a value and a newline, indented unless indent is empty.
func JSON(w io.Writer, value any, indent string) error {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, escape(b.String(), func(r rune) string {
		if r == '\n' { // between values: the encoder has escaped those in strings
			return "\n"
		}
		return fmt.Sprintf(`\u%04x`, r)
	}))
	return err
}
