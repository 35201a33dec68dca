// Package exit gives errors the exit codes that RabbitMQ's tools use, which
// are those of sysexits.h.
package exit

import (
	"errors"
	"fmt"
)

// Code is a process's exit code.
type Code int

// The codes that scripts tell apart.
const (
	Failure     Code = 1
	Usage       Code = 64 // a mistake in the command line
	Data        Code = 65 // a bad value, or a missing object
	NoUser      Code = 67
	Unavailable Code = 69 // no broker, a refusal, or a failed check
	Software    Code = 70
	Timeout     Code = 75
	Denied      Code = 77
)

type coded struct {
	error
	code Code
}

func (e coded) Unwrap() error { return e.error }

// Errorf returns an error that ends the process with this code.
func (c Code) Errorf(format string, args ...any) error {
	return coded{fmt.Errorf(format, args...), c}
}

// Of returns the outermost code that err was given, or else the fallback.
func Of(err error, fallback Code) Code {
	if e, ok := errors.AsType[coded](err); ok {
		return e.code
	}
	return fallback
}
