package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/wire"
)

// codec walks a record's fields in either direction, so that each layout is
// written once. Numbers are uvarints; strings, tables and sets of positions
// are bytes behind a uvarint length.
type codec struct {
	bytes    []byte // encoded so far, or left to decode
	decoding bool
	err      error
	scratch  []byte
}

var errTruncated = errors.New("it is cut short")

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.bytes = nil
}

func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](c *codec, v *T) {
	if !c.decoding {
		c.bytes = binary.AppendUvarint(c.bytes, uint64(*v))
		return
	}
	value, n := binary.Uvarint(c.bytes)
	switch *v = T(value); {
	case n <= 0:
		c.fail(errTruncated)
	case uint64(*v) != value || *v < 0:
		c.fail(fmt.Errorf("the number %d is out of range", value))
	default:
		c.bytes = c.bytes[n:]
	}
}

func (c *codec) flag(v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	if number(c, &n); c.decoding {
		*v = n != 0
	}
}

// blob encodes b, or returns the next bytes, which borrow the input.
func (c *codec) blob(b []byte) []byte {
	size := len(b)
	switch number(c, &size); {
	case !c.decoding:
		c.bytes = append(c.bytes, b...)
	case size > len(c.bytes) || c.err != nil:
		c.fail(errTruncated)
	default:
		b, c.bytes = c.bytes[:size], c.bytes[size:]
	}
	return b
}

func (c *codec) text(v *string) {
	if b := c.blob([]byte(*v)); c.decoding {
		*v = string(b)
	}
}

func (c *codec) table(v *wire.Table) {
	if b := c.blob(*v); c.decoding && len(b) > 0 {
		*v = slices.Clone(b)
		if err := v.Validate(); err != nil {
			c.fail(err)
		}
	}
}

func (c *codec) set(v *positions.Set) {
	if !c.decoding {
		c.scratch = v.AppendBinary(c.scratch[:0])
		c.blob(c.scratch)
		return
	}
	var err error
	if *v, err = positions.Parse(c.blob(nil)); err != nil {
		c.fail(err)
	}
}

// position is a number that leaves room to count on from.
func (c *codec) position(v *uint64) {
	if number(c, v); *v > positions.Limit {
		c.fail(fmt.Errorf("the position %d is out of range", *v))
	}
}

// list walks a count and that many items. Decoding grows the list as items
// arrive, never from the count.
func list[T any](c *codec, items *[]T, item func(*codec, *T)) {
	count := len(*items)
	number(c, &count)
	for i := 0; i < count && c.err == nil; i++ {
		if c.decoding {
			*items = append(*items, *new(T))
		}
		item(c, &(*items)[i])
	}
}

// Encoder encodes records without allocating. The zero value is ready.
type Encoder struct{ codec codec }

// Append appends the encoding of r to dst.
func (e *Encoder) Append(dst []byte, r Record) []byte {
	dst = append(dst, byte(r.kind()))
	e.codec.bytes = dst
	r.fields(&e.codec)
	dst, e.codec.bytes = e.codec.bytes, nil
	return dst
}

// ErrUnknownKind is the error for a record that is damaged, or from a later version.
var ErrUnknownKind = errors.New("unknown record kind")

// Decode calls visit with each record of b in turn, up to the first error.
func Decode(b []byte, visit func(Record) error) error {
	c := codec{bytes: b, decoding: true}
	for len(c.bytes) > 0 {
		k := kind(c.bytes[0])
		r := k.new()
		if r == nil {
			return fmt.Errorf("%w %d", ErrUnknownKind, k)
		}
		c.bytes = c.bytes[1:]
		if r.fields(&c); c.err != nil {
			return fmt.Errorf("malformed record of kind %d: %w", k, c.err)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}
