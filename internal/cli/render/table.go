package render

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// Cell is a value, as the text formats show it and as JSON does.
type Cell struct {
	Text  string
	Value any
}

// Plain returns the cell of a JSON value.
func Plain(value any) Cell { return Cell{Text(value), value} }

// Table is rows of cells, one for each column.
type Table struct {
	Columns  []string
	Rows     [][]Cell
	Headless bool // leaves out the row of column names
}

// A Format lays a table out.
type Format func(*bufio.Writer, Table)

// Print writes the table in a format.
func (t Table) Print(w io.Writer, format Format) error {
	buffered := bufio.NewWriter(w)
	format(buffered, t)
	return buffered.Flush()
}

// lines returns the header, if there is one, and the rows, as safe text.
func (t Table) lines() [][]string {
	lines := make([][]string, 0, len(t.Rows)+1)
	if !t.Headless && len(t.Rows) > 0 {
		lines = append(lines, t.names())
	}
	for _, row := range t.Rows {
		line := make([]string, len(row))
		for i, cell := range row {
			line[i] = Line(cell.Text)
		}
		lines = append(lines, line)
	}
	return lines
}

func (t Table) names() []string {
	names := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		names[i] = Line(name)
	}
	return names
}

// Tabs separates cells with tabs.
func Tabs(w *bufio.Writer, t Table) {
	for _, line := range t.lines() {
		fmt.Fprintln(w, strings.Join(line, "\t"))
	}
}

// CSV quotes every cell, and puts an apostrophe before text that a spreadsheet would evaluate.
func CSV(w *bufio.Writer, t Table) {
	t.Rows = slices.Clone(t.Rows)
	for i, row := range t.Rows {
		t.Rows[i] = slices.Clone(row)
		for j, cell := range row {
			if _, text := cell.Value.(string); text && strings.IndexAny(strings.TrimSpace(cell.Text), "=+-@") == 0 {
				t.Rows[i][j].Text = "'" + cell.Text
			}
		}
	}
	for _, line := range t.lines() {
		for i, text := range line {
			line[i] = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		fmt.Fprintln(w, strings.Join(line, ","))
	}
}

// JSONRows is an array with an object on each line.
func JSONRows(w *bufio.Writer, t Table) {
	keys := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		keys[i] = Compact(name) + ":"
	}
	fmt.Fprintln(w, "[")
	members, separator := make([]string, len(keys)), ""
	for _, row := range t.Rows {
		for i, cell := range row {
			members[i] = keys[i] + Compact(cell.Value)
		}
		fmt.Fprintf(w, "%s{%s}\n", separator, strings.Join(members, ","))
		separator = ","
	}
	fmt.Fprintln(w, "]")
}

// maxPadding keeps one huge cell from making every row as long.
const maxPadding = 256

func widths(lines [][]string) []int {
	var widths []int
	for _, line := range lines {
		if widths == nil {
			widths = make([]int, len(line))
		}
		for i, text := range line {
			widths[i] = max(widths[i], min(uniseg.StringWidth(text), maxPadding))
		}
	}
	return widths
}

func pad(line []string, widths []int, centred bool) []string {
	for i, text := range line {
		spare, left := max(0, widths[i]-uniseg.StringWidth(text)), 0
		if centred {
			left = spare / 2
		}
		line[i] = strings.Repeat(" ", left) + text + strings.Repeat(" ", spare-left)
	}
	return line
}

// Boxes draws lines around the cells, with centred names.
func Boxes(w *bufio.Writer, t Table) {
	lines := t.lines()
	if len(lines) == 0 {
		return
	}
	widths := widths(lines)
	var rule strings.Builder
	for _, width := range widths {
		rule.WriteString("+" + strings.Repeat("-", width+2))
	}
	rule.WriteString("+")
	fmt.Fprintln(w, &rule)
	for i, line := range lines {
		header := i == 0 && !t.Headless
		fmt.Fprintln(w, "|", strings.Join(pad(line, widths, header), " | "), "|")
		if header || i == len(lines)-1 {
			fmt.Fprintln(w, &rule)
		}
	}
}

// Aligned lines the columns up with spaces.
func Aligned(w *bufio.Writer, t Table) {
	lines := t.lines()
	widths := widths(lines)
	for _, line := range lines {
		fmt.Fprintln(w, strings.TrimRight(strings.Join(pad(line, widths, false), "  "), " "))
	}
}

// Records gives each cell a line, after its column's name.
func Records(w *bufio.Writer, t Table) {
	names, width := t.names(), 0
	for _, name := range names {
		width = max(width, len(name))
	}
	rule := "\n" + strings.Repeat("-", 80) + "\n"
	fmt.Fprintln(w, rule)
	for _, row := range t.Rows {
		for i, cell := range row {
			fmt.Fprintf(w, "%*s: %s\n", width, names[i], Line(cell.Text))
		}
		fmt.Fprintln(w, rule)
	}
}

// Pairs writes each row as name="value" pairs.
func Pairs(w *bufio.Writer, t Table) {
	names, quote := t.names(), strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	pairs := make([]string, len(names))
	for _, row := range t.Rows {
		for i, cell := range row {
			pairs[i] = names[i] + `="` + Line(quote.Replace(cell.Text)) + `"`
		}
		fmt.Fprintln(w, strings.Join(pairs, " "))
	}
}

// Names writes the column called "name" on one line.
func Names(w *bufio.Writer, t Table) {
	column := slices.Index(t.Columns, "name")
	if column < 0 {
		return
	}
	var names []string
	for _, row := range t.Rows {
		names = append(names, Line(row[column].Text))
	}
	fmt.Fprintln(w, strings.Join(names, " "))
}
