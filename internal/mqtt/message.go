package mqtt

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/wire"
)

// A message is stored as AMQP, with RabbitMQ's mapping of the properties. Only
// one with something that has no place there gets an annotation as well.
const (
	headerResponseTopic = "x-reply-to-topic"
	headerCorrelation   = "x-correlation-id"
	headerAnnotation    = "x-mqtt"
)

// annotation is the value of headerAnnotation.
//
//	| marks 1 | number 8 | properties |
type annotation struct {
	marks marks
	// number is a replay's subscription identifier. Otherwise it is the
	// session queue of a publisher with a No Local subscription, or 0.
	number uint64
	// properties are all the message's, if the mapping would lose one.
	properties packet.Properties
}

type marks uint8

const (
	markQoS2   marks = 1 << iota
	markRetain       // it was published with the retain flag
	markReplay       // it is a retained message for one new subscription, at the QoS to send it with
	markText         // its payload is UTF-8
)

const annotationBytes = 9

func readAnnotation(headers wire.Table) (a annotation) {
	if v, ok := headers.Get(headerAnnotation); ok && v.Kind == 'x' && len(v.Data) >= annotationBytes {
		a = annotation{marks(v.Data[0]), binary.BigEndian.Uint64(v.Data[1:]), v.Data[annotationBytes:]}
	}
	return a
}

// travels reports whether a property goes on to subscribers as it is.
func travels(id packet.Property) bool {
	return id != packet.MessageExpiry && id != packet.TopicAlias && id != packet.WillDelay
}

func isOwnHeader(name []byte) bool {
	switch string(name) {
	case headerResponseTopic, headerCorrelation, headerAnnotation, message.HeaderCC, message.HeaderBCC:
		return true
	}
	return false
}

// composer turns publications into messages. What it returns lasts until its next use.
type composer struct {
	topic, address []byte
	properties     []byte
	headers, value []byte
	names          [][]byte
}

func (m *composer) addressOf(exchange string, topic []byte) []byte {
	if !bytes.Equal(topic, m.topic) {
		m.topic = append(m.topic[:0], topic...)
		m.address = appendKey(append(appendShort(m.address[:0], exchange), byte(len(topic))), topic)
	}
	return m.address
}

func appendShort[S string | []byte](b []byte, s S) []byte {
	return append(append(b, byte(len(s))), s...)
}

func (m *composer) addHeader(name []byte, kind byte, value []byte) {
	m.headers = append(binary.BigEndian.AppendUint32(append(appendShort(m.headers, name), kind), uint32(len(value))), value...)
}

// begin starts a list of properties, which must then be added in the order of their flags.
func (m *composer) begin() { m.properties = append(m.properties[:0], 0, 0) }

func (m *composer) add(which wire.Property, value ...byte) {
	m.properties[which/8] |= 0x80 >> (which % 8)
	m.properties = append(m.properties, value...)
}

func (m *composer) addShort(which wire.Property, value []byte) {
	if value != nil {
		m.add(which)
		m.properties = appendShort(m.properties, value)
	}
}

func (m *composer) propertiesOf(p *packet.Publish, a annotation) wire.Properties {
	mode := 1 + min(p.QoS, 1)
	if p.QoS == 2 {
		a.marks |= markQoS2
	}
	if p.Retain {
		a.marks |= markRetain
	}
	if m.begin(); len(p.Properties) == 0 && a.marks == 0 && a.number == 0 {
		m.add(wire.DeliveryMode, mode)
		return m.properties
	}
	var digits [20]byte
	var contentType, correlation, expiration []byte
	m.headers = m.headers[:0]
	for f := range p.Properties.All() {
		switch short := len(f.Data) <= math.MaxUint8; {
		case f.ID == packet.PayloadFormat && f.Number == 1:
			a.marks |= markText
		case f.ID == packet.MessageExpiry:
			expiration = strconv.AppendUint(digits[:0], uint64(f.Number)*1000, 10)
		case f.ID == packet.ContentType && short:
			contentType = f.Data
		case f.ID == packet.CorrelationData && short && packet.IsText(f.Data):
			correlation = f.Data
		case f.ID == packet.CorrelationData:
			m.addHeader([]byte(headerCorrelation), 'S', f.Data)
		case f.ID == packet.ResponseTopic:
			m.value = appendKey(m.value[:0], f.Data)
			m.addHeader([]byte(headerResponseTopic), 'S', m.value)
		case f.ID == packet.UserProperty && m.claim(f.Name):
			m.addHeader(f.Name, 'S', f.Data)
		case travels(f.ID):
			a.properties = p.Properties
		}
	}
	clear(m.names)
	if m.names = m.names[:0]; a.marks != 0 || a.number != 0 || a.properties != nil {
		m.value = append(binary.BigEndian.AppendUint64(append(m.value[:0], byte(a.marks)), a.number), a.properties...)
		m.addHeader([]byte(headerAnnotation), 'x', m.value)
	}
	if m.addShort(wire.ContentType, contentType); len(m.headers) > 0 {
		m.add(wire.Headers)
		m.properties = append(binary.BigEndian.AppendUint32(m.properties, uint32(len(m.headers))), m.headers...)
	}
	m.add(wire.DeliveryMode, mode)
	m.addShort(wire.CorrelationID, correlation)
	m.addShort(wire.Expiration, expiration)
	properties := m.properties
	m.properties, m.headers, m.value = modest(m.properties), modest(m.headers), modest(m.value)
	return properties
}

// claim reports whether a user property can be a header, whose names are short and unique.
func (m *composer) claim(name []byte) bool {
	if len(name) > math.MaxUint8 || isOwnHeader(name) || slices.ContainsFunc(m.names, func(taken []byte) bool { return bytes.Equal(taken, name) }) {
		return false
	}
	m.names = append(m.names, name)
	return true
}

// modest returns a scratch buffer, unless it has grown too large for an idle connection to keep.
func modest[S ~[]E, E any](s S) S {
	if cap(s) > 4<<10 {
		return nil
	}
	return s
}

// appendProperties appends those that a subscriber gets with a message, but for its expiry.
func (e *encoder) appendProperties(out packet.Properties, properties wire.Properties, a annotation) packet.Properties {
	// An AMQP publisher can write any annotation.
	if len(a.properties) > 0 && (a.properties.Check(packet.TypePublish) == nil || a.properties.Check(packet.Will) == nil) {
		for f := range a.properties.All() {
			if travels(f.ID) {
				out = out.Append(f)
			}
		}
		return out
	}
	if a.marks&markText != 0 {
		out = out.Append(packet.Field{ID: packet.PayloadFormat, Number: 1})
	}
	if contentType, ok := properties.Get(wire.ContentType); ok && packet.IsText(contentType) {
		out = out.Append(packet.Field{ID: packet.ContentType, Data: contentType})
	}
	headers := properties.Headers()
	correlation, correlated := properties.Get(wire.CorrelationID)
	if v, ok := headers.Get(headerCorrelation); ok && !correlated && v.Kind == 'S' && len(v.Data) <= math.MaxUint16 {
		correlation, correlated = v.Data, true
	}
	if correlated {
		out = out.Append(packet.Field{ID: packet.CorrelationData, Data: correlation})
	}
	if v, ok := headers.Get(headerResponseTopic); ok && v.Kind == 'S' && len(v.Data) <= math.MaxUint16 {
		e.value = appendTopic(e.value[:0], v.Data)
		out, e.value = out.Append(packet.Field{ID: packet.ResponseTopic, Data: e.value}), modest(e.value)
	}
	for name, v := range headers.All() {
		if text, ok := textOf(v); ok && !isOwnHeader(name) && packet.IsText(name) {
			out = out.Append(packet.Field{ID: packet.UserProperty, Name: name, Data: text})
		}
	}
	return out
}

func textOf(v wire.Value) ([]byte, bool) {
	switch v.Kind {
	case 'S':
		return v.Data, packet.IsText(v.Data)
	case 'A', 'F', 'V', 'x':
		return nil, false
	}
	return []byte(v.String()), true
}

// secondsLeft rounds up, so that a message which has not waited keeps its whole interval.
func secondsLeft(ttlMillis, waitedMillis int64) uint32 {
	left := max(min(ttlMillis, math.MaxUint32*1000)-max(waitedMillis, 0), 0)
	return uint32((left + 999) / 1000)
}

// freeze encodes a publication to be kept in a note, as a PUBLISH of 5.0.
func freeze(b []byte, p packet.Publish) []byte {
	var kept packet.Properties
	for f := range p.Properties.All() {
		if travels(f.ID) || f.ID == packet.MessageExpiry {
			kept = kept.Append(f)
		}
	}
	p.Properties, p.ID, p.Dup = kept, 1, false
	return append(p.AppendHead(b, packet.V5), p.Payload...)
}

// thaw is the reverse of freeze. The publication borrows b.
func thaw(b []byte) (p packet.Publish, err error) {
	h, body, _, err := packet.Split(b, len(b))
	if err == nil {
		err = p.Parse(h, body, packet.V5)
	}
	return p, err
}
