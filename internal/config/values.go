package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	minFrameBytes   = 4096
	maxFrameBytes   = 16 << 20
	maxMessageBytes = 512 << 20

	// forever can still be added to the present without overflow.
	forever = 100 * 365 * 24 * time.Hour

	digits = "0123456789"
)

// field makes a setter of a parser and a place to put its result.
func field[T comparable](parse func(string) (T, error), store func(*Config, T)) setter {
	return func(c *Config, _, text string) error {
		value, err := parse(text)
		if err == nil {
			store(c, value)
		}
		return err
	}
}

// none makes the setter of the key that empties a family.
func none(empty func(*Config)) setter {
	return func(c *Config, _, text string) error {
		if text != "none" {
			return errors.New("use none, or add a dot and a name to the key")
		}
		empty(c)
		return nil
	}
}

// addTo makes the setter of a family whose values form a list.
func addTo[T comparable](parse func(string) (T, error), list func(*Config) *[]T) setter {
	return field(parse, func(c *Config, v T) { *list(c) = append(*list(c), v) })
}

func boolean(text string) (bool, error) {
	choice, err := oneOf("true", "false")(text)
	return choice == "true", err
}

func nonEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("give a value, or remove the line")
	}
	return text, nil
}

// shortName is a name that AMQP can carry.
func shortName(text string) (string, error) {
	if len(text) > math.MaxUint8 {
		return "", errors.New("use at most 255 bytes")
	}
	return nonEmpty(text)
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = strings.ToLower(text)
		if last := len(choices) - 1; !slices.Contains(choices, text) {
			return "", fmt.Errorf("use %s or %s", strings.Join(choices[:last], ", "), choices[last])
		}
		return text, nil
	}
}

func upTo(high int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 || n > high {
			return 0, fmt.Errorf("use a whole number from 0 to %d", high)
		}
		return n, nil
	}
}

func channelCount(text string) (int, error) {
	n, err := upTo(math.MaxUint16)(text)
	if n == 0 {
		n = math.MaxUint16
	}
	return n, err
}

// countLimit gives 0 for no limit.
func countLimit(text string) (int, error) {
	if text == "infinity" {
		return 0, nil
	}
	n, err := upTo(math.MaxInt)(text)
	if err != nil {
		return 0, errors.New("use a whole number, or infinity")
	}
	return n, nil
}

func millis(low int64) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		if text == "infinity" {
			return forever, nil
		}
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < low {
			return 0, fmt.Errorf("use a whole number of milliseconds from %d, or infinity", low)
		}
		return time.Duration(min(n, forever.Milliseconds())) * time.Millisecond, nil
	}
}

func fraction(high float64) func(string) (float64, error) {
	return func(text string) (float64, error) {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(f) || f < 0 || f > high {
			return 0, fmt.Errorf("use a number from 0 to %v, such as 0.5", high)
		}
		return f, nil
	}
}

func size(text string) (int64, error) {
	n, ok := scaled(text, 1000)
	if !ok {
		return 0, errors.New("use a whole number of bytes, or one with a unit, such as 500MB or 2GiB")
	}
	return n, nil
}

// scaled reads a whole number with an optional unit. Ki, Mi and so on are
// powers of 1024; k, M and so on are powers of kilo.
func scaled(text string, kilo int64) (n int64, ok bool) {
	unit := strings.TrimLeft(text, digits)
	n, err := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64)
	if err != nil {
		return 0, false
	}
	unit = strings.TrimSuffix(strings.ToLower(strings.TrimLeft(unit, blanks)), "b")
	if len(unit) == 2 && unit[1] == 'i' {
		unit, kilo = unit[:1], 1024
	}
	power := slices.Index([]string{"", "k", "m", "g", "t", "p"}, unit)
	for range power {
		if n > math.MaxInt64/kilo {
			return 0, false
		}
		n *= kilo
	}
	return n, power >= 0
}

func messageSize(text string) (int, error) {
	n, ok := scaled(text, 1000)
	if !ok || n < 1 || n > maxMessageBytes {
		return 0, errors.New("use a size from 1 byte to 512MiB, such as 16MiB")
	}
	return int(n), nil
}

func frameSize(text string) (int, error) {
	n, ok := scaled(text, 1024) // RabbitMQ's KB is 1024 for this key alone
	switch {
	case ok && (n == 0 || n > maxFrameBytes):
		return maxFrameBytes, nil // clients negotiate the size, so a lower one breaks nothing
	case !ok || n < minFrameBytes:
		return 0, fmt.Errorf("use a number of bytes from %d", minFrameBytes)
	}
	return int(n), nil
}
