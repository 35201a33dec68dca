package mqtt

import (
	"encoding/binary"
	"encoding/json"
	"net/netip"

	"github.com/warren/warren/internal/mqtt/packet"
)

// In a cluster a connection has two halves. The one at the client's node has
// the socket (forward.go), and speaks MQTT to the one at the leader (carried.go).
// When the leader changes it resumes the session there, on the client's behalf.
//
// The halves add asides to the stream: packets of the type that MQTT reserves. Numbers are 8 bytes, big-endian.
const (
	asideGreeting   packet.Header = iota + 1 // to the leader, first: a greeting
	asideRoom                                // to the leader: the number of reserved deliveries that the client has answered
	asideWelcome                             // from the leader, first: the terms
	asideCommitted                           // from the leader: the number of publishes that are committed
	asideSubscribed                          // from the leader: so is all that came of the last SUBACK's request
	asidePlace                               // from the leader: where the next PUBLISH lies in the session's queue
	asideEnd                                 // either way: the connection is over, and not to be resumed
)

// greeting describes a client to a leader.
type greeting struct {
	Ticket     uint64 // tells this connection from others with its client identifier
	Connection json.RawMessage
	From       netip.Addr
	Foreign    bool   // see connection
	Connect    []byte // the body of its CONNECT, with the password blanked once it has served

	// The rest is set once some leader has welcomed the client.
	Terms        *terms
	Published    uint64            // so many publishes precede those that follow
	Aliases      map[uint16][]byte // as those have left them
	Resubscribes int               // so many SUBSCRIBEs follow that an earlier leader may have begun
	Held         []uint16          // the deliveries of shared subscriptions that the client has yet to acknowledge
	Reserved     int               // so many others wait for its answer
}

// terms are what the first leader has decided about a connection.
type terms struct {
	User, VHost, Mechanism string
	Expiry                 uint32
	Window                 int
}

func appendAside(b []byte, h packet.Header, body []byte) []byte {
	return append(packet.AppendHeader(b, h, len(body)), body...)
}

func appendNumberAside(b []byte, h packet.Header, n uint64) []byte {
	return binary.BigEndian.AppendUint64(packet.AppendHeader(b, h, 8), n)
}

func jsonAside[T greeting | terms](h packet.Header, value *T) []byte {
	text, _ := json.Marshal(value) // no field can fail
	return appendAside(nil, h, text)
}
