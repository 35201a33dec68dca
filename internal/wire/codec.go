package wire

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

const maxShortString = 255

// A codec moves a method's fields to or from bytes. When encoding it only
// reads the fields, so one method value may be sent by many goroutines.
type codec struct {
	decoding bool
	buf      []byte // what is left to decode, or what has been encoded
	id       MethodID
	err      error // the first problem; later fields decode as zero
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.buf = nil
}

func (c *codec) take(n uint64) []byte {
	if n > uint64(len(c.buf)) {
		c.fail(Errorf(FrameError, "cannot decode %v: the frame ends inside a field", c.id))
		return nil
	}
	taken := c.buf[:n]
	c.buf = c.buf[n:]
	return taken
}

func (c *codec) takeNumber(size uint64) uint64 { return bigEndian(c.take(size)) }

func bigEndian(b []byte) (n uint64) {
	for _, octet := range b {
		n = n<<8 | uint64(octet)
	}
	return n
}

func walkNumber[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *codec, v *T, size uint64) {
	if c.decoding {
		*v = T(c.takeNumber(size))
		return
	}
	for ; size > 0; size-- {
		c.buf = append(c.buf, byte(uint64(*v)>>(8*(size-1))))
	}
}

func (c *codec) octet(v *uint8)       { walkNumber(c, v, 1) }
func (c *codec) short(v *uint16)      { walkNumber(c, v, 2) }
func (c *codec) long(v *uint32)       { walkNumber(c, v, 4) }
func (c *codec) longLong(v *uint64)   { walkNumber(c, v, 8) }
func (c *codec) methodID(v *MethodID) { walkNumber(c, v, methodIDSize) }

func (c *codec) reservedShort()      { c.short(new(uint16)) }
func (c *codec) reservedString()     { c.shortBytes(new(string)) }
func (c *codec) reservedLongString() { c.longString(new(string)) }

// bits packs consecutive flags into one octet. A nil flag is reserved.
func (c *codec) bits(flags ...*bool) {
	var octet uint8
	for i, flag := range flags {
		if flag != nil {
			octet |= bit(*flag) << i
		}
	}
	c.octet(&octet)
	for i, flag := range flags {
		if flag != nil && c.decoding {
			*flag = octet>>i&1 != 0
		}
	}
}

// shortString is a short string that must be UTF-8, as RabbitMQ demands of
// everything but a message's address.
func (c *codec) shortString(v *string) {
	c.shortBytes(v)
	if c.decoding && !utf8.ValidString(*v) {
		c.fail(Errorf(FrameError, "Malformed UTF-8 in shortstr"))
	}
}

func (c *codec) shortBytes(v *string) {
	if c.decoding {
		*v = string(c.take(c.takeNumber(1)))
	} else {
		c.buf = appendShortString(c.buf, *v)
	}
}

func (c *codec) address(exchange, key *string) {
	c.shortBytes(exchange)
	c.shortBytes(key)
}

// reply is a code and its text. A long text is cut between characters, because
// clients decode it as UTF-8.
func (c *codec) reply(code *Code, text *string) {
	walkNumber(c, code, 2)
	if c.decoding || len(*text) <= maxShortString {
		c.shortBytes(text)
		return
	}
	const ellipsis = "..."
	end := maxShortString - len(ellipsis)
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart((*text)[end]); i++ {
		end--
	}
	c.buf = appendShortString(c.buf, (*text)[:end]+ellipsis)
}

func (c *codec) longString(v *string) {
	if c.decoding {
		*v = string(c.take(c.takeNumber(4)))
	} else {
		c.buf = appendLongString(c.buf, *v)
	}
}

func (c *codec) table(v *Table) {
	if !c.decoding {
		c.buf = appendLongString(c.buf, *v)
		return
	}
	t := Table(c.take(c.takeNumber(4)))
	if err := t.Validate(); err != nil {
		c.fail(err)
	} else if len(t) > 0 {
		*v = bytes.Clone(t)
	}
}

func appendShortString[S ~string | ~[]byte](dst []byte, s S) []byte {
	s = s[:min(len(s), maxShortString)]
	return append(append(dst, byte(len(s))), s...)
}

func appendLongString[S ~string | ~[]byte](dst []byte, s S) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}
