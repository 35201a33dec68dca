package wire

import "fmt"

// Code is the reply code of a close or a return.
type Code uint16

// The reply codes of AMQP 0-9-1.
const (
	ReplySuccess       Code = 200
	ContentTooLarge    Code = 311
	NoRoute            Code = 312
	NoConsumers        Code = 313
	ConnectionForced   Code = 320
	InvalidPath        Code = 402
	AccessRefused      Code = 403
	NotFound           Code = 404
	ResourceLocked     Code = 405
	PreconditionFailed Code = 406
	FrameError         Code = 501
	SyntaxError        Code = 502
	CommandInvalid     Code = 503
	ChannelError       Code = 504
	UnexpectedFrame    Code = 505
	ResourceError      Code = 506
	NotAllowed         Code = 530
	NotImplemented     Code = 540
	InternalError      Code = 541
)

var codes = map[Code]struct {
	name string
	hard bool
}{
	ReplySuccess:       {"REPLY_SUCCESS", false},
	ContentTooLarge:    {"CONTENT_TOO_LARGE", false},
	NoRoute:            {"NO_ROUTE", false},
	NoConsumers:        {"NO_CONSUMERS", false},
	ConnectionForced:   {"CONNECTION_FORCED", true},
	InvalidPath:        {"INVALID_PATH", true},
	AccessRefused:      {"ACCESS_REFUSED", false},
	NotFound:           {"NOT_FOUND", false},
	ResourceLocked:     {"RESOURCE_LOCKED", false},
	PreconditionFailed: {"PRECONDITION_FAILED", false},
	FrameError:         {"FRAME_ERROR", true},
	SyntaxError:        {"SYNTAX_ERROR", true},
	CommandInvalid:     {"COMMAND_INVALID", true},
	ChannelError:       {"CHANNEL_ERROR", true},
	UnexpectedFrame:    {"UNEXPECTED_FRAME", true},
	ResourceError:      {"RESOURCE_ERROR", true},
	NotAllowed:         {"NOT_ALLOWED", true},
	NotImplemented:     {"NOT_IMPLEMENTED", true},
	InternalError:      {"INTERNAL_ERROR", true},
}

// String returns the name that opens a reply text, such as "NOT_FOUND".
func (c Code) String() string {
	if row, ok := codes[c]; ok {
		return row.name
	}
	return fmt.Sprintf("REPLY_CODE_%d", uint16(c))
}

// ClosesConnection reports whether c is a hard error, which ends the
// connection and not only the channel.
func (c Code) ClosesConnection() bool { return codes[c].hard }

// Error is a refusal that can be sent to the peer.
type Error struct {
	Code Code
	Text string
}

// Errorf returns an [*Error] with a formatted text.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Text: fmt.Sprintf(format, args...)}
}

// Error returns the reply text, such as "NOT_FOUND - no queue 'q' in vhost '/'".
func (e *Error) Error() string { return e.Code.String() + " - " + e.Text }
