package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strconv"

	"github.com/warren/warren/internal/admin"
)

const defaultPageSize = 100

// list makes a handler that sorts and trims a listing as the query asks.
func list[T any](fetch func(*request) ([]T, error)) handler { return listing(fetch, sendRows) }

// paged is list for the listings that also come filtered and in pages.
func paged[T any](fetch func(*request) ([]T, error)) handler { return listing(fetch, sendPage) }

func listing[T any](fetch func(*request) ([]T, error), send func(r *request, rows []*T, trim func(*T) any) error) handler {
	return func(r *request) error {
		items, err := fetch(r)
		if err != nil {
			return err
		}
		columns, err := r.columns()
		if err != nil {
			return err
		}
		// From here on only pointers move, since a view is large.
		rows := make([]*T, len(items))
		for i := range items {
			rows[i] = &items[i]
		}
		if by := r.query.Get("sort"); by != "" {
			sortRows(rows, by)
		}
		if r.flag("sort_reverse") {
			slices.Reverse(rows)
		}
		return send(r, rows, func(row *T) any { return columns.of(reflect.ValueOf(row)) })
	}
}

func pathTo(name string) *field {
	root := new(field)
	root.add(name)
	return root
}

func sortRows[T any](rows []*T, by string) {
	type keyed struct {
		key sortKey
		at  int
		row *T
	}
	path, all := pathTo(by[:min(len(by), 1024)]), make([]keyed, len(rows))
	for i, row := range rows {
		all[i] = keyed{path.key(reflect.ValueOf(row)), i, row}
	}
	slices.SortFunc(all, func(a, b keyed) int { return cmp.Or(a.key.compare(b.key), a.at-b.at) })
	for i := range all {
		rows[i] = all[i].row
	}
}

// sendRows writes as it encodes, so that a long listing is never in memory whole.
func sendRows[T any](r *request, rows []*T, trim func(*T) any) error {
	const flushBytes = 64 << 10
	r.w.Header().Set("Content-Type", "application/json")
	buffer := bytes.NewBufferString("[")
	encoder := json.NewEncoder(buffer)
	for i, row := range rows {
		if i > 0 {
			buffer.WriteByte(',')
		}
		if err := encoder.Encode(trim(row)); err != nil {
			r.abort(err)
		}
		if buffer.Truncate(buffer.Len() - len("\n")); buffer.Len() >= flushBytes {
			if _, err := buffer.WriteTo(r); err != nil {
				return nil // the client has gone
			}
		}
	}
	buffer.WriteByte(']')
	_, _ = buffer.WriteTo(r)
	return nil
}

// abort breaks the connection, which is the only way to fail an answer that has begun.
func (r *request) abort(err error) {
	r.server.options.Logger.Error("broke off an answer to a management request", "error", err)
	panic(http.ErrAbortHandler)
}

func sendPage[T any](r *request, rows []*T, trim func(*T) any) error {
	if !r.query.Has("page") {
		return sendRows(r, rows, trim)
	}
	number, _ := strconv.Atoi(r.query.Get("page")) // 0 is refused
	size, _ := strconv.Atoi(cmp.Or(r.query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	name := pathTo("name")
	page, err := admin.Paginate(r.Context(), rows, func(row *T) string { return name.key(reflect.ValueOf(row)).text },
		admin.PageRequest{Number: number, Size: size, Name: r.query.Get("name"), Regex: r.flag("use_regex")})
	if err != nil {
		return err
	}
	items := make([]any, len(page.Items))
	for i, row := range page.Items {
		items[i] = trim(row)
	}
	return r.send(http.StatusOK, struct {
		admin.Page[*T]
		Items []any `json:"items"`
	}{page, items})
}
