package amqp_test

import (
	"encoding/binary"
	"fmt"
	"io"
)

// method is a class id and a method id.
type method struct{ class, id uint16 }

var (
	noMethod = method{}

	connectionStart   = method{10, 10}
	connectionStartOk = method{10, 11}
	connectionTune    = method{10, 30}
	connectionTuneOk  = method{10, 31}
	connectionOpen    = method{10, 40}
	connectionOpenOk  = method{10, 41}
	connectionClose   = method{10, 50}
	connectionCloseOk = method{10, 51}

	channelOpen    = method{20, 10}
	channelOpenOk  = method{20, 11}
	channelFlow    = method{20, 20}
	channelFlowOk  = method{20, 21}
	channelClose   = method{20, 40}
	channelCloseOk = method{20, 41}

	exchangeDeclare = method{40, 10}
	exchangeDelete  = method{40, 20}
	exchangeBind    = method{40, 30}

	queueDeclare   = method{50, 10}
	queueDeclareOk = method{50, 11}
	queueBind      = method{50, 20}
	queuePurge     = method{50, 30}
	queueDelete    = method{50, 40}
	queueUnbind    = method{50, 50}

	basicQos       = method{60, 10}
	basicQosOk     = method{60, 11}
	basicConsume   = method{60, 20}
	basicConsumeOk = method{60, 21}
	basicCancel    = method{60, 30}
	basicCancelOk  = method{60, 31}
	basicPublish   = method{60, 40}
	basicReturn    = method{60, 50}
	basicDeliver   = method{60, 60}
	basicGet       = method{60, 70}
	basicGetOk     = method{60, 71}
	basicGetEmpty  = method{60, 72}
	basicAck       = method{60, 80}
	basicReject    = method{60, 90}
	basicNack      = method{60, 120}

	confirmSelect   = method{85, 10}
	confirmSelectOk = method{85, 11}

	txSelect   = method{90, 10}
	txCommit   = method{90, 20}
	txRollback = method{90, 30}
)

func (m method) String() string {
	switch m {
	case connectionClose:
		return "connection.close"
	case channelClose:
		return "channel.close"
	}
	return fmt.Sprintf("method %d.%d", m.class, m.id)
}

const (
	frameMethod    = 1
	frameHeader    = 2
	frameBody      = 3
	frameHeartbeat = 8

	frameEnd      = 0xCE
	frameOverhead = 8 // octets around the payload
)

type frame struct {
	kind    uint8
	channel uint16
	payload []byte
}

func methodFrame(channel uint16, m method, fields ...any) frame {
	return frame{frameMethod, channel, encode(m.class, m.id, encode(fields...))}
}

// publishFrame is a basic.publish to a queue through the default exchange.
func publishFrame(channel uint16, queue string) frame {
	return methodFrame(channel, basicPublish, reserved, "", queue, noFlags)
}

// noProperties is the property list of a message that sets none.
var noProperties = encode(uint16(0))

// headerFrame is a content header. properties starts with the property flags.
func headerFrame(channel uint16, bodySize int, properties []byte) frame {
	return frame{frameHeader, channel, encode(basicPublish.class, reserved, uint64(bodySize), properties)}
}

func bodyFrame(channel uint16, body string) frame {
	return frame{frameBody, channel, []byte(body)}
}

func heartbeatFrame(channel uint16) frame {
	return frame{frameHeartbeat, channel, nil}
}

func (f frame) bytes() []byte {
	return encode(f.kind, f.channel, uint32(len(f.payload)), f.payload, uint8(frameEnd))
}

// method returns noMethod for other kinds of frame.
func (f frame) method() method {
	if f.kind != frameMethod {
		return noMethod
	}
	return (&decoder{f.payload}).method()
}

func readFrame(r io.Reader) (frame, error) {
	head := make([]byte, frameOverhead-1)
	if _, err := io.ReadFull(r, head); err != nil {
		return frame{}, err
	}
	d := decoder{head}
	f := frame{kind: d.octet(), channel: d.short()}
	size := d.long()
	if size > 1<<24 {
		return frame{}, fmt.Errorf("implausible frame header % x", head)
	}
	rest := make([]byte, size+1)
	if _, err := io.ReadFull(r, rest); err != nil {
		return frame{}, err
	}
	if rest[size] != frameEnd {
		return frame{}, fmt.Errorf("frame ends with %#x", rest[size])
	}
	f.payload = rest[:size]
	return f, nil
}

const (
	reserved = uint16(0) // the unused short that opens many methods
	noFlags  = uint8(0)  // an octet of bit fields, all clear
)

// flags packs a method's consecutive bit fields, given in order.
func flags(bits ...bool) uint8 {
	var octet uint8
	for i, set := range bits {
		if set {
			octet |= 1 << i
		}
	}
	return octet
}

type longString string

// table is a field table or array as a flat list: name (in a table), type letter, value, and so on.
type table []any

// encode writes each field according to its Go type. A string is a short string, a rune is a
// type letter, and a []byte is copied as it is.
func encode(fields ...any) []byte {
	var out []byte
	for _, field := range fields {
		switch v := field.(type) {
		case uint8:
			out = append(out, v)
		case rune:
			out = append(out, byte(v))
		case uint16:
			out = binary.BigEndian.AppendUint16(out, v)
		case uint32:
			out = binary.BigEndian.AppendUint32(out, v)
		case uint64:
			out = binary.BigEndian.AppendUint64(out, v)
		case []byte:
			out = append(out, v...)
		case string:
			out = append(out, encode(uint8(len(v)), []byte(v))...)
		case longString:
			out = append(out, encode(uint32(len(v)), []byte(v))...)
		case table:
			out = append(out, encode(longString(encode(v...)))...)
		default:
			panic(fmt.Sprintf("cannot encode %T", field))
		}
	}
	return out
}

// decoder reads fields in order. Past the end it yields zeros, so that a short frame fails one
// test rather than panicking the whole run.
type decoder struct{ rest []byte }

func (d *decoder) take(n int) []byte {
	n = min(n, len(d.rest))
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) number(size int) uint64 {
	var n uint64
	for _, b := range d.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) octet() uint8        { return uint8(d.number(1)) }
func (d *decoder) short() uint16       { return uint16(d.number(2)) }
func (d *decoder) long() uint32        { return uint32(d.number(4)) }
func (d *decoder) longLong() uint64    { return d.number(8) }
func (d *decoder) shortString() string { return string(d.take(int(d.octet()))) }
func (d *decoder) longString() string  { return string(d.take(int(d.long()))) }
func (d *decoder) method() method      { return method{d.short(), d.short()} }
