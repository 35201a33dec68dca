package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/internal/admin"
)

// The picture of an exchange's bindings, in pixels.
const (
	boxWidth   = 190
	edgeWidth  = 230
	rowHeight  = 36
	maxRows    = 12
	labelRunes = 23
)

type diagram struct {
	Width, Height, BoxWidth int
	Boxes                   []box
	Edges                   []edge
}

type box struct {
	X, Y                    int
	Kind, Text, Title, Href string
	Taken                   bool
}

type edge struct {
	X, Y              int
	Path, Text, Title string
	Taken             bool
}

// picture draws an exchange between its sources and its destinations, with a row for each
// binding. Those that a tested message would follow stand out, and are the last to be left out.
func picture(x *admin.Exchange, to, from []admin.Binding, hops []admin.Hop) *section {
	if len(to)+len(from) == 0 {
		return nil
	}
	type identity struct {
		admin.Ends
		key string
	}
	followed := map[identity]bool{}
	for _, h := range hops {
		followed[identity{h.Ends, h.PropertiesKey}] = !h.Alternate
	}
	taken := func(b admin.Binding) bool { return followed[identity{b.Ends, b.PropertiesKey}] }
	s, total := &section{Title: "Routes"}, len(to)+len(from)
	if len(from) > maxRows && len(hops) > 0 {
		from = append(slices.DeleteFunc(slices.Clone(from), func(b admin.Binding) bool { return !taken(b) }), slices.DeleteFunc(slices.Clone(from), taken)...)
	}
	if to, from = to[:min(len(to), maxRows)], from[:min(len(from), maxRows)]; len(to)+len(from) < total {
		s.Hint = "These are " + count(len(to)+len(from)) + " of its " + count(total) + " bindings. The tables below have all."
	}
	const step = boxWidth + edgeWidth
	centre := 1 + when(len(to) > 0, step)
	d := &diagram{Width: centre + boxWidth + when(len(from) > 0, step) + 1, Height: max(len(to), len(from))*rowHeight + 8, BoxWidth: boxWidth}
	middle := d.Height / 2
	row := func(i, of int) int { return middle + (2*i+1-of)*rowHeight/2 }
	d.place(centre, middle, admin.ToExchange, exchangeCell(x.VHost, x.Name), len(hops) > 0)
	for i, b := range to {
		y := row(i, len(to))
		d.place(1, y, admin.ToExchange, exchangeCell(b.VHost, b.Source), false)
		d.join(&b, fmt.Sprintf("M%d %dh%dC%d %[2]d %[4]d %d %d %[5]d", 1+boxWidth, y, edgeWidth-60, centre-30, middle, centre), centre-64, y, false)
	}
	for i, b := range from {
		y, start := row(i, len(from)), centre+boxWidth
		d.place(centre+step, y, b.DestinationType, destinationCell(&b.Ends), taken(b))
		d.join(&b, fmt.Sprintf("M%d %dC%d %[2]d %[3]d %d %d %[4]dH%[6]d", start, middle, start+30, y, start+60, centre+step), centre+step-8, y, taken(b))
	}
	slices.SortStableFunc(d.Edges, func(a, b edge) int { return cmp.Compare(when(a.Taken, 1), when(b.Taken, 1)) }) // on top
	s.Diagram = d
	return s
}

func (d *diagram) place(x, y int, kind string, c cell, taken bool) {
	d.Boxes = append(d.Boxes, box{x, y, kind, shorten(c.Text, labelRunes), c.Text, c.Href, taken})
}

func (d *diagram) join(b *admin.Binding, path string, x, y int, taken bool) {
	label := bindingLabel(b)
	d.Edges = append(d.Edges, edge{x, y - 5, path, shorten(label, labelRunes), label, taken})
}
