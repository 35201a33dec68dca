package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// bar is a row of the page's table, with its goal.
type bar struct {
	label, text string // the text is the ratio as the page has it
	ratio, goal float64
}

// chartPath returns where the chart of a Markdown page goes.
func chartPath(page string) string { return strings.TrimSuffix(page, ".md") + ".svg" }

func writeChart(page string) {
	peer, bars, err := readTable(string(must(os.ReadFile(page))))
	check(err)
	check(os.WriteFile(chartPath(page), drawChart(peer, bars), 0o644))
}

// readTable reads the first table that has the columns Workload and Ratio. The
// column before Ratio is the peer's. A workload has a row for each of its goals, in order.
func readTable(page string) (peer string, bars []bar, err error) {
	goals := map[string][]float64{}
	for _, w := range workloads(0) {
		goals[w.name] = w.goals
	}
	column := -1
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(strings.TrimSpace(line), "|"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if column < 0 {
			if at := slices.Index(cells, "Ratio"); at > 0 && cells[0] == "Workload" {
				column, peer = at, cells[at-1]
			}
			continue
		}
		if len(cells) <= column {
			break
		}
		if strings.Trim(cells[0], ":-") == "" {
			continue
		}
		b := bar{label: strings.ReplaceAll(cells[0], "`", ""), text: strings.Trim(cells[column], "*")}
		name, _, _ := strings.Cut(b.label, ",")
		if b.ratio, err = strconv.ParseFloat(strings.ReplaceAll(b.text, ",", ""), 64); err != nil || !(b.ratio > 0) || math.IsInf(b.ratio, 0) {
			return "", nil, fmt.Errorf("the ratio of %s is %q, not a number above 0", b.label, b.text)
		} else if len(goals[name]) == 0 {
			return "", nil, fmt.Errorf("the table has a row for %s, and workloads.go has no goal for it", b.label)
		}
		b.goal, goals[name] = goals[name][0], goals[name][1:]
		bars = append(bars, b)
	}
	for _, w := range workloads(0) {
		if len(goals[w.name]) > 0 {
			return "", nil, fmt.Errorf("a table with the columns Workload and Ratio needs a row for each goal of %s", w.name)
		}
	}
	return peer, bars, nil
}

// The chart has a background of its own, so it can be read even where the page's theme is not the system's.
const chartStyle = `<style>
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4; --met: #4c9be8; --short: #e8890c }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #30363d; --met: #2f7bd1; --short: #c97100 } }
text { font: 13px system-ui, sans-serif; fill: var(--ink) }
.title { font-size: 15px; font-weight: 600 } .faint { fill: var(--faint) } .end { text-anchor: end } .middle { text-anchor: middle }
.paper { fill: var(--paper) } .grid { fill: var(--grid) } .goal { fill: var(--ink) } .met { fill: var(--met) } .short { fill: var(--short) }
</style>`

// drawChart returns an SVG with a bar from 1 to each ratio, on a logarithmic scale.
func drawChart(peer string, bars []bar) []byte {
	const width, left, right, top, pitch, thickness = 800, 170, 670, 76, 22, 14
	least, most := 1.0, 10.0
	for _, b := range bars {
		least, most = min(least, b.ratio), max(most, b.ratio, b.goal)
	}
	x := func(ratio float64) float64 { return left + (right-left)*math.Log(ratio/least)/math.Log(most/least) }
	bottom := top + pitch*len(bars)

	var svg bytes.Buffer
	rect := func(class string, x float64, y int, width float64, height int) {
		fmt.Fprintf(&svg, `<rect class="%s" x="%.1f" y="%d" width="%.1f" height="%d"/>`+"\n", class, x, y, width, height)
	}
	text := func(class string, x float64, y int, content string) {
		fmt.Fprintf(&svg, `<text class="%s" x="%.1f" y="%d">%s</text>`+"\n", class, x, y, html.EscapeString(content))
	}
	title := "How many times better Warren is than " + peer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n<title>%[3]s</title>\n%[4]s\n",
		width, bottom+36, html.EscapeString(title), chartStyle)
	rect("paper", 0, 0, width, bottom+36)
	text("title", left, 26, title)
	for i, key := range []struct{ class, meaning string }{{"met", "meets its goal"}, {"short", "short of it"}, {"goal", "the goal"}} {
		at, wide := float64(left+130*i), float64(thickness)
		if key.class == "goal" {
			wide = 2
		}
		rect(key.class, at, 42, wide, thickness)
		text("faint", at+wide+6, 54, key.meaning)
	}
	text("faint end", right, 54, "log scale")
	text("faint end", right+60, top-8, "ratio")
	text("faint end", right+110, top-8, "goal")
	for decade := math.Floor(math.Log10(least)); decade <= math.Log10(most); decade++ {
		for _, step := range []float64{1, 2, 5} {
			if mark := step * math.Pow(10, decade); mark >= least && mark <= most {
				rect("grid", x(mark)-0.5, top-4, 1, bottom-top+4)
				text("faint middle", x(mark), bottom+18, fmt.Sprintf("%.4g×", mark))
			}
		}
	}
	for i, b := range bars {
		y, class := top+pitch*i, "met"
		if b.ratio < b.goal {
			class = "short"
		}
		text("end", left-10, y+12, b.label)
		rect(class, x(min(1, b.ratio)), y, math.Abs(x(b.ratio)-x(1)), thickness)
		rect("goal", x(b.goal)-1, y-2, 2, thickness+4)
		text("end", right+60, y+12, b.text)
		text("faint end", right+110, y+12, fmt.Sprint(b.goal))
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
