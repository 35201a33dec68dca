package amqp_test

import (
	"bufio"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"
)

const protocolHeader = "AMQP\x00\x00\x09\x01"

// wire speaks raw frames, for what amqp091-go cannot send or does not show.
type wire struct {
	t      *testing.T
	at     endpoint
	socket net.Conn
	reader *bufio.Reader
}

// tuning holds the fields of connection.tune and connection.tune-ok.
type tuning struct {
	channelMax uint16
	frameMax   uint32
	heartbeat  uint16 // seconds
}

var defaultTuning = tuning{channelMax: 2047, frameMax: 8192}

// clientProperties announces the capabilities that every current client library has.
var clientProperties = table{"capabilities", 'F', table{
	"authentication_failure_close", 't', uint8(1),
	"consumer_cancel_notify", 't', uint8(1),
}}

// dialWire connects without sending anything.
func dialWire(t *testing.T) *wire {
	t.Helper()
	return broker.dialWire(t)
}

func (e endpoint) dialWire(t *testing.T) *wire {
	t.Helper()
	socket := e.dial(t)
	return &wire{t: t, at: e, socket: socket, reader: bufio.NewReader(socket)}
}

// openWire completes the handshake and opens channel 1.
func openWire(t *testing.T) *wire {
	t.Helper()
	return openWireWith(t, clientProperties, defaultTuning)
}

func openWireWith(t *testing.T, properties table, limits tuning) *wire {
	t.Helper()
	return dialWire(t).handshake(properties, limits)
}

func (e endpoint) openWire(t *testing.T) *wire {
	t.Helper()
	return e.dialWire(t).handshake(clientProperties, defaultTuning)
}

// handshake opens the connection and channel 1.
func (w *wire) handshake(properties table, limits tuning) *wire {
	w.t.Helper()
	w.login(properties)
	w.tune(limits)
	w.open(w.at.Vhost)
	w.expect(0, connectionOpenOk)
	w.openChannel(1)
	return w
}

func plainResponse(user, password string) longString {
	return longString("\x00" + user + "\x00" + password)
}

// startOk takes the handshake as far as sending credentials.
func (w *wire) startOk(properties table, mechanism string, response any) {
	w.t.Helper()
	w.write([]byte(protocolHeader))
	w.expect(0, connectionStart)
	w.call(0, connectionStartOk, properties, mechanism, response, "en_US")
}

// login authenticates and returns the limits that the broker offers.
func (w *wire) login(properties table) tuning {
	w.t.Helper()
	w.startOk(properties, "PLAIN", plainResponse(w.at.Username, w.at.Password))
	d := w.expect(0, connectionTune)
	return tuning{channelMax: d.short(), frameMax: d.long(), heartbeat: d.short()}
}

func (w *wire) tune(limits tuning) {
	w.t.Helper()
	w.call(0, connectionTuneOk, limits.channelMax, limits.frameMax, limits.heartbeat)
}

func (w *wire) open(vhost string) {
	w.t.Helper()
	w.call(0, connectionOpen, vhost, "", noFlags)
}

func (w *wire) openChannel(channel uint16) {
	w.t.Helper()
	w.call(channel, channelOpen, "")
	w.expect(channel, channelOpenOk)
}

// Sending.

func (w *wire) write(octets []byte) {
	w.t.Helper()
	_, err := w.socket.Write(octets)
	must(w.t, err)
}

// send writes frames in a single write.
func (w *wire) send(frames ...frame) {
	w.t.Helper()
	w.write(concat(frames...))
}

func concat(frames ...frame) []byte {
	var octets []byte
	for _, f := range frames {
		octets = append(octets, f.bytes()...)
	}
	return octets
}

// call sends one method.
func (w *wire) call(channel uint16, m method, fields ...any) {
	w.t.Helper()
	w.send(methodFrame(channel, m, fields...))
}

func (w *wire) publish(queue, body string) {
	w.t.Helper()
	const channel = 1
	w.send(publishFrame(channel, queue), headerFrame(channel, len(body), noProperties), bodyFrame(channel, body))
}

// get sends a basic.get that needs no acknowledgement.
func (w *wire) get(channel uint16, queue string) {
	w.t.Helper()
	w.call(channel, basicGet, reserved, queue, flags(true))
}

// consume starts a consumer that acknowledges by hand, and returns the tag that the broker confirms.
func (w *wire) consume(queue, tag string) string {
	w.t.Helper()
	const channel = 1
	w.call(channel, basicConsume, reserved, queue, tag, noFlags, table{})
	return w.expect(channel, basicConsumeOk).shortString()
}

// Receiving.

func (w *wire) read() (frame, error) {
	if err := w.socket.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return frame{}, err
	}
	return readFrame(w.reader)
}

// next returns the next frame that is not a heartbeat.
func (w *wire) next() frame {
	w.t.Helper()
	for {
		f, err := w.read()
		must(w.t, err)
		if f.kind != frameHeartbeat {
			return f
		}
	}
}

// expect requires the next frame to be the given method, and returns its fields.
func (w *wire) expect(channel uint16, want method) *decoder {
	w.t.Helper()
	f := w.next()
	if f.channel != channel || f.method() != want {
		w.t.Fatalf("got %v on channel %d (frame type %d, %q), want %v on channel %d",
			f.method(), f.channel, f.kind, f.payload, want, channel)
	}
	d := &decoder{f.payload}
	d.method()
	return d
}

// content is a message as it was framed.
type content struct {
	properties   []byte
	body         string
	largestFrame int // among the body frames
}

func (w *wire) expectContent() content {
	w.t.Helper()
	const channel = 1
	header := w.next()
	equal(w.t, "type of the frame after the method", header.kind, frameHeader)
	equal(w.t, "channel of the content header", header.channel, channel)
	d := decoder{header.payload}
	equal(w.t, "content class", d.short(), basicPublish.class)
	equal(w.t, "content weight", d.short(), 0)
	size := d.longLong()

	got := content{properties: d.rest}
	for uint64(len(got.body)) < size {
		f := w.next()
		equal(w.t, "type of a frame inside the body", f.kind, frameBody)
		equal(w.t, "channel of a body frame", f.channel, channel)
		got.body += string(f.payload)
		got.largestFrame = max(got.largestFrame, len(f.payload)+frameOverhead)
	}
	return got
}

// expectOpen makes a round trip. It fails if the broker sends anything before the reply.
func (w *wire) expectOpen(channel uint16) {
	w.t.Helper()
	w.call(channel, basicQos, uint32(0), uint16(0), noFlags)
	w.expect(channel, basicQosOk)
}

func (w *wire) expectChannelError(channel uint16, want refusal) {
	w.t.Helper()
	f := w.next()
	decodeClose(f).check(w.t, channelClose, want)
	equal(w.t, "channel of channel.close", f.channel, channel)
}

func (w *wire) expectConnectionError(want refusal) {
	w.t.Helper()
	f := w.next()
	decodeClose(f).check(w.t, connectionClose, want)
	equal(w.t, "channel of connection.close", f.channel, 0)
}

// expectHangUp waits for the broker to close the socket, having sent nothing but heartbeats.
func (w *wire) expectHangUp() {
	w.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		f, err := w.read()
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			return
		}
		must(w.t, err)
		if f.kind != frameHeartbeat {
			w.t.Fatalf("got %v (%q), want the socket closed", f.method(), f.payload)
		}
	}
	w.t.Fatalf("the socket is still open after %v", patience)
}
