package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/internal/admin"
)

const pageSize = 50

type table struct {
	Search         *form
	Heads          []head
	Rows           [][]placedCell
	Extent         string
	Previous, Next string
}

type head struct{ Text, Class, Href, Sorted string }

type placedCell struct {
	cell
	Class string
}

// column shows one side of an item. One with no cell is left out.
type column[T any] struct {
	name    string
	cell    func(*T) cell
	order   func(a, b *T) int // or nil
	numeric bool
	minor   bool // a phone does without it
}

func shown[T any](name string, view func(*T) cell) column[T] {
	return column[T]{name: name, cell: view}
}

func words[T any](name string, get func(*T) string) column[T] {
	return column[T]{name: name, cell: func(t *T) cell { return text(get(t)) }, order: func(a, b *T) int { return strings.Compare(get(a), get(b)) }}
}

// figure is a column of numbers, in which zeros recede.
func figure[T any, N int | int64 | uint64 | float64](name string, format func(float64) string, get func(*T) N) column[T] {
	return column[T]{
		name: name, numeric: true, order: func(a, b *T) int { return cmp.Compare(get(a), get(b)) },
		cell: func(t *T) cell { return cell{Text: format(float64(get(t))), Tone: when(get(t) == 0, quiet)} },
	}
}

// orDash is for figures whose zero means that there is none.
func orDash(format func(float64) string) func(float64) string {
	return func(n float64) string { return cmp.Or(when(n != 0, format(n)), "–") }
}

func (c column[T]) as(view func(*T) cell) column[T] { c.cell = view; return c }
func (c column[T]) wide() column[T]                 { c.minor = true; return c }

func (c column[T]) key() string { return strings.ReplaceAll(strings.ToLower(c.name), " ", "-") }

func (c column[T]) class() string {
	return strings.TrimSpace(when(c.numeric || c.name == "", "number") + when(c.minor, " minor"))
}

// vhostColumn is there only when the rows may be of several vhosts.
func vhostColumn[T any](r *request, get func(*T) string) column[T] {
	return when(r.vhost() == "" && len(r.actor.VHostNames()) > 1, words("Vhost", get))
}

// listing is a table that is sorted, searched and paged by the query.
type listing[T any] struct {
	id      string // starts its keys in the query, where a page has several
	title   string
	none    empty
	text    func(*T) string // what a search looks in; without it there is none
	columns []column[T]
}

func (l listing[T]) of(r *request, items []T) *section {
	s := &section{Title: l.title}
	if len(items) == 0 {
		s.Empty = &l.none
		return s
	}
	l.columns = slices.DeleteFunc(l.columns, func(c column[T]) bool { return c.cell == nil })
	s.Table = new(table)
	if l.text != nil {
		s.Table.Search = r.search("Search", input(l.id+"q", "Search", "").as("search").like("Search"), checkbox(l.id+"regex", "Regex", false))
	}
	p, err := l.paginate(r, l.sort(r, items))
	switch {
	case err != nil:
		s.Empty = &empty{Title: "That search cannot be made", Text: sentence(admin.Explain(err).Reason)}
	case p.Count == 0:
		s.Empty = &empty{Title: "Nothing matches " + quoted(r.query.Get(l.id+"q")), Text: "There are " + count(p.Total) + " in all."}
	default:
		l.fill(r, s.Table, p)
	}
	return s
}

func (l listing[T]) sort(r *request, items []T) []*T {
	rows := make([]*T, len(items))
	for i := range items {
		rows[i] = &items[i]
	}
	key, descending := strings.CutPrefix(r.query.Get(l.id+"sort"), "-")
	for _, c := range l.columns {
		if c.order != nil && c.key() == key {
			slices.SortStableFunc(rows, func(a, b *T) int {
				if descending {
					a, b = b, a
				}
				return c.order(a, b)
			})
		}
	}
	return rows
}

// paginate answers a page that is past the end, as happens when a list shrinks, with the last.
func (l listing[T]) paginate(r *request, rows []*T) (admin.Page[*T], error) {
	number, _ := strconv.Atoi(r.query.Get(l.id + "page"))
	asked := admin.PageRequest{
		Number: max(number, 1), Size: pageSize, Name: when(l.text != nil, r.query.Get(l.id+"q")), Regex: r.query.Has(l.id + "regex"),
	}
	p, err := admin.Paginate(r.Context(), slices.Clone(rows), l.text, asked)
	if last := max(p.Pages, 1); err != nil && asked.Number > last {
		asked.Number = last
		return admin.Paginate(r.Context(), rows, l.text, asked)
	}
	return p, err
}

func (l listing[T]) fill(r *request, t *table, p admin.Page[*T]) {
	for _, c := range l.columns {
		t.Heads = append(t.Heads, l.head(r, c))
	}
	for _, item := range p.Items {
		t.Rows = append(t.Rows, convert(l.columns, func(c column[T]) placedCell { return placedCell{c.cell(item), c.class()} }))
	}
	if first := (p.Number - 1) * p.Size; p.Pages > 1 || p.Filtered < p.Total {
		t.Extent = count(first+1) + "–" + count(first+p.Count) + " of " + count(p.Filtered) + when(p.Filtered < p.Total, " that match")
	}
	t.Previous = when(p.Number > 1, r.here(l.id+"page", strconv.Itoa(p.Number-1)))
	t.Next = when(p.Number < p.Pages, r.here(l.id+"page", strconv.Itoa(p.Number+1)))
}

// head sorts numbers from the largest at first, since those are what people look for.
func (l listing[T]) head(r *request, c column[T]) head {
	h, next := head{Text: c.name, Class: c.class()}, when(c.numeric, "-")+c.key()
	if c.order == nil {
		return h
	}
	switch r.query.Get(l.id + "sort") {
	case c.key():
		h.Sorted, next = "ascending", "-"+c.key()
	case "-" + c.key():
		h.Sorted, next = "descending", c.key()
	}
	h.Href = r.here(l.id+"sort", next, l.id+"page", "")
	return h
}
