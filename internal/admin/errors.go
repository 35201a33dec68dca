package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/wire"
)

// Kind says why an operation failed.
type Kind uint8

// The kinds of failure.
const (
	Internal    Kind = iota // the broker's fault
	Invalid                 // the request's fault
	Denied                  // the actor may not do it
	NotFound                // something that it names does not exist
	Conflict                // the state of the thing forbids it
	Unavailable             // it may work later
)

// Error is a refusal, worded for whoever asked.
type Error struct {
	Kind   Kind
	Reason string
}

func (e *Error) Error() string { return e.Reason }

func refusal(kind Kind, format string, args ...any) error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refusal(Invalid, format, args...) }

func missing(what, name string) error { return refusal(NotFound, "no %s '%s'", what, name) }

// Explain returns any error of this package as a refusal.
func Explain(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return &Error{e.Kind, err.Error()}
	}
	e, ok := errors.AsType[*wire.Error](err)
	switch {
	case errors.Is(err, engine.ErrStopped):
		return &Error{Unavailable, err.Error()}
	case !ok:
		return &Error{Internal, err.Error()}
	}
	reason := strings.Replace(err.Error(), e.Error(), e.Text, 1) // without AMQP's code
	switch e.Code {
	case wire.AccessRefused, wire.NotAllowed:
		return &Error{Denied, reason}
	case wire.NotFound:
		return &Error{NotFound, reason}
	}
	return &Error{Invalid, reason}
}

// reclassify turns refusals of some kinds into Invalid.
func reclassify(err error, kinds ...Kind) error {
	if err != nil {
		if e := Explain(err); slices.Contains(kinds, e.Kind) {
			return &Error{Invalid, e.Reason}
		}
	}
	return err
}
