package mqtt

import (
	"encoding/binary"
	"strings"

	"github.com/warren/warren/internal/mqtt/packet"
	"github.com/warren/warren/internal/record"
)

// The keys of notes, each before what it is followed by and its value. Integers are big-endian.
const (
	// Of a vhost:
	retainedNote = "mqtt/retained/" // topic: | time in milliseconds 8 | a PUBLISH |
	willNote     = "mqtt/will/"     // client identifier: a will, as JSON
	// Of a vhost in a cluster, for each client that is connected:
	standingNote = "mqtt/standing/" // client identifier: a standing
	doubtNote    = "mqtt/doubt/"    // client identifier: | a number of publishes, of which some were refused 8 |

	// Of a session's queue:
	subscriptionNote = "s" // filter: | options 1 | identifier 4 |
	ceilingNote      = "q" // nothing: | QoS 1 |
	userNote         = "u" // nothing: the user who began the session, or severalUsers
	receivedNote     = "r" // packet identifier: noteMark
	flightNote       = "f" // packet identifier: | the packet type awaited 1 | position 8 | a keepsake, or nothing |

	// Of a shared subscription's queue:
	memberNote = "m" // the name of a member's queue: | its number 8 |
)

// noteMark is the value of a note that has only to exist.
const noteMark = "1"

// packetState is a note about a packet identifier.
type packetState struct {
	kind  string
	id    uint16
	value string
}

func packetNote(kind string, id uint16) string {
	return string(binary.BigEndian.AppendUint16([]byte(kind), id))
}

const flightBytes = 9

func flightValue(awaits packet.Type, position uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte{byte(awaits)}, position))
}

func subscriptionValue(s *subscription) string {
	return string(binary.BigEndian.AppendUint32([]byte{byte(s.options)}, s.id))
}

// restore takes up a stored session's state, and returns whose it is. It skips notes that it does not know.
func (c *connection) restore(notes []*record.Note) (user string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range notes {
		key, value := []byte(n.Key), []byte(n.Value)
		is := func(kind string, valueBytes int) bool {
			return strings.HasPrefix(n.Key, kind) && len(value) == valueBytes
		}
		switch {
		case is(subscriptionNote, 5):
			if s, err := newSubscription(n.Key[1:], packet.Options(value[0]), binary.BigEndian.Uint32(value[1:])); err == nil {
				c.subscriptions.add(s)
			}
		case is(ceilingNote, 1):
			c.subscriptions.ceiling = max(c.subscriptions.ceiling, value[0])
		case n.Key == userNote:
			user = n.Value
		case len(key) != 3:
		case is(receivedNote, 1):
			put(&c.received, binary.BigEndian.Uint16(key[1:]), struct{}{})
		case strings.HasPrefix(n.Key, flightNote) && len(value) >= flightBytes:
			id, f := binary.BigEndian.Uint16(key[1:]), flight{awaits: packet.Type(value[0]), position: binary.BigEndian.Uint64(value[1:]), noted: true}
			f.keepsake = keepsake(n.Value[flightBytes:])
			if f.awaits == packet.TypePubcomp {
				c.session.releasing++
			} else {
				f.exact, f.awaits = f.awaits == packet.TypePubrec, 0
				put(&c.flights.pinned, f.position, id)
			}
			put(&c.flights.byID, id, f)
		}
	}
	return user
}
