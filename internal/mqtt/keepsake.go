package mqtt

import (
	"encoding/binary"
	"time"

	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/queue"
)

// A keepsake is the copy of a message of QoS 2 that can expire, in the note
// that pins it. Once sent, the message must not expire [MQTT-4.3.3-7], but its
// queue knows no such exception.
//
//	| when it expires, in milliseconds 8 | version 1 | the PUBLISH to send then |
type keepsake string

// maxKeepsakeBytes is small, since notes are held in memory.
const maxKeepsakeBytes = 64 << 10

// keepsakeOf returns nothing for a delivery that needs none, or is too large for one.
func (c *connection) keepsakeOf(p packet.Publish, m message.Message) keepsake {
	if p.QoS != 2 || !m.Is(message.Expires) {
		return ""
	}
	var spent packet.Properties
	for f := range p.Properties.All() {
		if f.ID == packet.MessageExpiry {
			f.Number = 0
		}
		if f.ID != packet.TopicAlias { // which ends with its connection
			spent = spent.Append(f)
		}
	}
	if p.Topic, p.Properties, p.Dup = c.encoder.topic, spent, true; p.Size(c.version) > maxKeepsakeBytes {
		return ""
	}
	b := append(binary.BigEndian.AppendUint64(nil, uint64(m.TimeMillis())+uint64(m.TTLMillis())), byte(c.version))
	return keepsake(append(p.AppendHead(b, c.version), p.Payload...))
}

// reviveLocked appends a pinned message if it has expired, and this connection can take it.
func (c *connection) reviveLocked(b []byte, id uint16) []byte {
	f := c.flights.byID[id]
	kept := []byte(f.keepsake)
	if len(kept) <= timeBytes || c.subscriptions.strict || binary.BigEndian.Uint64(kept) > uint64(time.Now().UnixMilli()) {
		return b
	}
	version, publish := packet.Version(kept[timeBytes]), kept[timeBytes+1:]
	if version != c.version || len(publish) > c.maxPacketBytes || c.session.releasing >= c.session.window {
		return b
	}
	c.session.releasing++
	c.flights.byID[id] = flight{position: f.position, awaits: packet.TypePubrec, noted: true}
	delete(c.flights.pinned, f.position)
	put(&c.flights.revived, f.position, true)
	return append(b, publish...)
}

// isRevived recognises a message that its queue delivers after all, in the moment that it is due.
func (fs *flights) isRevived(e *queue.Event) bool {
	return fs.revived[e.Position] && hasOwnPosition(e)
}
