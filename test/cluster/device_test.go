package cluster_test

import (
	"bytes"
	"net"
	"testing"

	"github.com/eclipse/paho.golang/packets"
)

// device is an MQTT 5.0 connection, driven packet by packet so that a fault can fall within an exchange.
type device struct {
	t       testing.TB
	id      string
	socket  net.Conn
	connack *packets.Connack // nil if there was none
}

// hello asks for a session that outlasts its connection by so many seconds.
func hello(id string, expiry uint32) *packets.Connect {
	return &packets.Connect{
		ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: id, UsernameFlag: true, Username: "guest", PasswordFlag: true, Password: []byte("guest"),
		Properties: &packets.Properties{SessionExpiryInterval: &expiry},
	}
}

func newDevice(t testing.TB, socket net.Conn, connect *packets.Connect) *device {
	t.Cleanup(func() { socket.Close() })
	d := &device{t: t, id: connect.ClientID, socket: socket}
	d.send(connect)
	if p, err := packets.ReadPacket(socket); err == nil {
		d.connack, _ = p.Content.(*packets.Connack)
	}
	return d
}

func (d *device) accepted() bool {
	return d.connack != nil && d.connack.ReasonCode == packets.ConnackSuccess
}

// send makes one write, so any goroutine may call it. The reader reports a failure.
func (d *device) send(p packets.Packet) {
	var whole bytes.Buffer
	_, _ = p.WriteTo(&whole)
	_, _ = d.socket.Write(whole.Bytes())
}

func (d *device) subscribe(filter string, qos byte) *device {
	d.t.Helper()
	d.send(&packets.Subscribe{PacketID: 1, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: qos}}})
	expect[*packets.Suback](d)
	return d
}

func expect[P packets.Packet](d *device) P {
	d.t.Helper()
	p, err := packets.ReadPacket(d.socket)
	must(d.t, err)
	got, ok := p.Content.(P)
	if !ok {
		d.t.Fatalf("got %v, want a %T", p, got)
	}
	return got
}

func (d *device) publish(qos byte, id uint16, payload string, again bool) {
	d.t.Helper()
	d.send(&packets.Publish{Topic: "t", QoS: qos, PacketID: id, Payload: []byte(payload), Duplicate: again})
	if qos == 1 {
		expect[*packets.Puback](d)
	} else {
		expect[*packets.Pubrec](d)
	}
}

func (d *device) next(payload string) (id uint16) {
	d.t.Helper()
	p := expect[*packets.Publish](d)
	if string(p.Payload) != payload {
		d.t.Fatalf("got %q, want %q", p.Payload, payload)
	}
	return p.PacketID
}
