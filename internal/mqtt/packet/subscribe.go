package packet

import (
	"encoding/binary"
	"iter"
	"strings"
)

// Options are those of one subscription, as 5.0 encodes them.
type Options uint8

// The options that are flags. With neither of the last two, retained messages are always sent.
const (
	NoLocal Options = 1 << (2 + iota)
	RetainAsPublished
	RetainedIfNew
	RetainedNever
)

// QoS returns the highest QoS that the subscriber wants.
func (o Options) QoS() uint8 { return uint8(o & 3) }

// WithQoS returns the options with another QoS.
func (o Options) WithQoS(qos uint8) Options { return o&^3 | Options(qos) }

// Has reports whether any of the flags is set.
func (o Options) Has(flags Options) bool { return o&flags != 0 }

// SharePrefix begins the filter of a shared subscription, and the name of its group follows.
const SharePrefix = "$share/"

// ParseFilter returns a filter without the group that shares it, if any, and whether it is valid.
func ParseFilter(filter string) (pattern string, shared, ok bool) {
	if pattern, shared = strings.CutPrefix(filter, SharePrefix); shared {
		var group string
		if group, pattern, _ = strings.Cut(pattern, "/"); group == "" || strings.ContainsAny(group, "+#") {
			return pattern, shared, false
		}
	}
	for level := range strings.SplitSeq(pattern, "/") {
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			return pattern, shared, false
		}
	}
	return pattern, shared, pattern != "" && !strings.Contains(pattern, "#/")
}

// Subscribe is a SUBSCRIBE or an UNSUBSCRIBE.
type Subscribe struct {
	Type       Type
	ID         uint16
	Properties Properties
	list       []byte
}

// ParseSubscribe parses a packet of either type. Whether its filters are valid is for ParseFilter to say.
func ParseSubscribe(t Type, body []byte, v Version) (Subscribe, error) {
	r := reader{rest: body}
	s := Subscribe{Type: t, ID: r.packetID(), Properties: r.properties(v, t)}
	if s.list = r.rest; len(s.list) == 0 {
		r.fail(ProtocolError, "%v has no topic filter", t)
	}
	for len(r.rest) > 0 {
		switch filter, o := s.next(&r); {
		case o >= 1<<6 || v != V5 && o > 2:
			r.fail(Malformed, "the subscription options %08b use reserved bits", o)
		case o.QoS() > 2 || o.Has(RetainedIfNew) && o.Has(RetainedNever):
			r.fail(ProtocolError, "the subscription options %08b ask for a QoS or a retain handling of 3", o)
		case o.Has(NoLocal) && strings.HasPrefix(string(filter), SharePrefix):
			r.fail(ProtocolError, "a shared subscription cannot be No Local")
		}
	}
	return s, r.err
}

func (s Subscribe) next(r *reader) (filter []byte, o Options) {
	if filter = r.text(); s.Type == TypeSubscribe {
		o = Options(r.uint8())
	}
	return filter, o
}

// Filters returns copies of the filters, in order, with their options.
func (s Subscribe) Filters() iter.Seq2[string, Options] {
	return func(yield func(string, Options) bool) {
		for r := (reader{rest: s.list}); len(r.rest) > 0; {
			if filter, o := s.next(&r); !yield(string(filter), o) {
				return
			}
		}
	}
}

// AppendAnswer appends the SUBACK or UNSUBACK. A granted QoS is its own reason.
func (s Subscribe) AppendAnswer(b []byte, v Version, reasons []Reason) []byte {
	h := (s.Type + 1).Header()
	if v == V5 {
		b = append(binary.BigEndian.AppendUint16(AppendHeader(b, h, 3+len(reasons)), s.ID), 0)
	} else {
		if s.Type == TypeUnsubscribe {
			reasons = nil
		}
		b = binary.BigEndian.AppendUint16(AppendHeader(b, h, 2+len(reasons)), s.ID)
	}
	for _, reason := range reasons {
		if v != V5 {
			reason = min(reason, Unspecified)
		}
		b = append(b, byte(reason))
	}
	return b
}
