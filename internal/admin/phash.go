package admin

import (
	"encoding/binary"
	"math"

	"github.com/warren/warren/internal/wire"
)

// termHash is the state of erlang:phash2, which is the same in every release of
// Erlang. RabbitMQ names a binding by that hash of its arguments, and Terraform
// keeps the name, so it must not change when Warren takes over.
type termHash uint32

// Each kind of term is salted with its own multiple of the golden ratio.
const (
	goldenRatio uint32 = 0x9e3779b9

	smallSalt, listEndSalt, atomSalt, tupleSalt = 1, 2, 3, 9
	negativeSalt, positiveSalt                  = 10, 11
	floatSalt, binarySalt                       = 12, 13
)

// table takes in a list of {Name, Type, Value}.
func (h *termHash) table(t wire.Table) {
	for name, v := range t.All() {
		h.words(tupleSalt, 3, 0)
		h.binary(name)
		h.value(v)
	}
	h.words(listEndSalt, 2, 0)
}

// value takes in a type and a value. The type is the one that the value has
// after a trip through JSON, so that the hash survives an export and an import.
func (h *termHash) value(v wire.Value) {
	if n, ok := v.Int(); ok {
		h.atom("long")
		h.integer(n)
	} else if f, ok := v.Float(); ok {
		h.atom("double")
		h.words(floatSalt, uint32(math.Float64bits(f)>>32), uint32(math.Float64bits(f)))
	} else if _, ok := v.Bool(); ok {
		h.atom("bool")
		h.atom(v.String())
	} else if t, ok := v.Table(); ok {
		h.atom("table")
		h.table(t)
	} else if items, ok := v.Array(); ok {
		h.atom("array")
		for item := range items {
			h.words(tupleSalt, 2, 0)
			h.value(item)
		}
		h.words(listEndSalt, 2, 0)
	} else if v.Kind == 'V' {
		h.atom("void")
		h.atom("undefined")
	} else {
		h.atom("longstr")
		h.binary(v.Data)
	}
}

func (h *termHash) integer(n int64) {
	const small = 1 << 27
	switch {
	case n >= small:
		h.words(positiveSalt, uint32(n), uint32(n>>32))
	case n < -small:
		h.words(negativeSalt, uint32(-n), uint32(-n>>32))
	case n < 0:
		h.words(smallSalt, uint32(-n), 0)
		fallthrough
	default:
		h.words(smallSalt, uint32(n), 0)
	}
}

// atom takes in the PJW hash of a name.
func (h *termHash) atom(name string) {
	var sum uint32
	for _, c := range []byte(name) {
		sum = sum<<4 + uint32(c)
		top := sum & 0xf0000000
		sum ^= top | top>>24
	}
	h.words(atomSalt, sum, 0)
}

// binary takes in bytes by Bob Jenkins's lookup2.
func (h *termHash) binary(data []byte) {
	salt := uint32(binarySalt)
	s := [3]uint32{goldenRatio, goldenRatio, uint32(*h) + salt*goldenRatio}
	if size := uint32(len(data)); size > 0 {
		word := binary.LittleEndian.Uint32
		for ; len(data) >= 12; data = data[12:] {
			s = mix([3]uint32{s[0] + word(data), s[1] + word(data[4:]), s[2] + word(data[8:])})
		}
		var last [12]byte
		copy(last[:], data)
		s = mix([3]uint32{s[0] + word(last[:]), s[1] + word(last[4:]), s[2] + word(last[8:])<<8 + size})
	}
	*h = termHash(s[2])
}

func (h *termHash) words(salt, a, b uint32) {
	*h = termHash(mix([3]uint32{a + salt*goldenRatio, b + salt*goldenRatio, uint32(*h)})[2])
}

func mix(s [3]uint32) [3]uint32 {
	a, b, c := s[0], s[1], s[2]
	for _, shift := range [][3]int{{13, 8, 13}, {12, 16, 5}, {3, 10, 15}} {
		a = (a - b - c) ^ c>>shift[0]
		b = (b - c - a) ^ a<<shift[1]
		c = (c - a - b) ^ b>>shift[2]
	}
	return [3]uint32{a, b, c}
}
