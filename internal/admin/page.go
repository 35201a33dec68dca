package admin

import (
	"context"
	"time"

	"github.com/warren/warren/internal/pattern"
)

// MaxPageSize is the most items that a page may have.
const MaxPageSize = 500

// The refusals of a page.
var (
	ErrInvalidPage    = invalid("the page must be 1 or more, and its size from 1 to %d", MaxPageSize)
	ErrPageOutOfRange = invalid("that page is after the last one")
)

// PageRequest picks part of a listing.
type PageRequest struct {
	Number, Size int // the first page is 1
	// Name keeps the items whose name contains it or, with Regex, matches it. Case does not count.
	Name  string
	Regex bool
}

// Page is part of a listing.
type Page[T any] struct {
	Items    []T `json:"items"`
	Count    int `json:"item_count"`
	Filtered int `json:"filtered_count"`
	Total    int `json:"total_count"`
	Number   int `json:"page"`
	Size     int `json:"page_size"`
	Pages    int `json:"page_count"`
}

// Paginate filters items, in place, and returns one page of those that are left.
func Paginate[T any](ctx context.Context, items []T, name func(T) string, r PageRequest) (Page[T], error) {
	p := Page[T]{Total: len(items), Number: r.Number, Size: r.Size}
	if r.Number < 1 || r.Size < 1 || r.Size > MaxPageSize {
		return p, ErrInvalidPage
	}
	if r.Name != "" {
		if !r.Regex {
			r.Name = pattern.Quote(r.Name)
		}
		filter, err := pattern.Compile("(?i)" + r.Name)
		if err != nil {
			return p, invalid("%v", err)
		}
		ctx, cancel := context.WithTimeout(ctx, filterPatience)
		defer cancel()
		if items = keep(items, func(item T) bool { return ctx.Err() == nil && filter.Match(name(item)) }); ctx.Err() != nil {
			return p, invalid("matching the names took more than %v; use a simpler expression", filterPatience)
		}
	}
	p.Filtered, p.Pages = len(items), (len(items)+r.Size-1)/r.Size
	if r.Number > max(p.Pages, 1) {
		return p, ErrPageOutOfRange
	}
	p.Items = items[(r.Number-1)*r.Size : min(r.Number*r.Size, len(items))]
	p.Count = len(p.Items)
	return p, nil
}

// filterPatience bounds an expression that backtracks on every name.
const filterPatience = 2 * time.Second
