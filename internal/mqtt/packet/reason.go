package packet

import "fmt"

// Reason is a reason code of 5.0. The encoders translate it for older clients.
type Reason uint8

// The reasons that Warren sends or acts on. From Unspecified on they are failures.
const (
	Success             Reason = 0x00
	NoSubscribers       Reason = 0x10
	NoSubscription      Reason = 0x11
	Unspecified         Reason = 0x80
	Malformed           Reason = 0x81
	ProtocolError       Reason = 0x82
	ImplementationError Reason = 0x83
	UnsupportedVersion  Reason = 0x84
	BadClientID         Reason = 0x85
	BadCredentials      Reason = 0x86
	NotAuthorized       Reason = 0x87
	Unavailable         Reason = 0x88
	ShuttingDown        Reason = 0x8b
	BadAuthMethod       Reason = 0x8c
	KeepAliveTimeout    Reason = 0x8d
	TakenOver           Reason = 0x8e
	BadFilter           Reason = 0x8f
	BadTopic            Reason = 0x90
	UnknownPacketID     Reason = 0x92
	BadAlias            Reason = 0x94
	PacketTooLarge      Reason = 0x95
	QuotaExceeded       Reason = 0x97
	Administrative      Reason = 0x98
)

// Failed reports whether the reason is a failure.
func (r Reason) Failed() bool { return r >= Unspecified }

// Error is a refusal that can be sent to a client.
type Error struct {
	Reason Reason
	Text   string
}

// Errorf returns an [*Error] with a formatted text.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Text }
