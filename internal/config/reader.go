package config

import (
	"errors"
	"fmt"
	"strings"
)

// reader gathers the entries of any number of files and makes a Config of them.
type reader struct {
	getenv   func(string) string
	readFile func(path string) ([]byte, error)

	files    []string
	entries  []entry
	index    map[string]int // by key, into entries
	warnings []string
}

var errNoFiles = errors.New("other files can be read only from a configuration file; write their contents here")

// Parse reads settings from text, which name stands for in messages, and from
// the variables. It reads no file, so it refuses include and $(<file).
func Parse(name string, text []byte, getenv func(string) string) (Config, []string, error) {
	r := reader{getenv: getenv, readFile: func(string) ([]byte, error) { return nil, errNoFiles }}
	entries, err := scan(name, string(text))
	if err != nil {
		return Config{}, nil, err
	}
	for _, e := range entries {
		if e.key == includeKey {
			return Config{}, nil, fmt.Errorf("%s: %w", e.place(), errNoFiles)
		}
		r.add(e)
	}
	return r.config()
}

// add replaces any earlier entry with the same key.
func (r *reader) add(e entry) {
	if i, seen := r.index[e.key]; seen {
		r.entries[i] = e
		return
	}
	if r.index == nil {
		r.index = map[string]int{}
	}
	r.index[e.key] = len(r.entries)
	r.entries = append(r.entries, e)
}

func (r *reader) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// config reports every bad value, one to a line, to save a restart for each.
func (r *reader) config() (Config, []string, error) {
	var errs []error
	given := map[*setting][]entry{}
	for _, e := range r.entries {
		if s := lookUp(e.key); s != nil {
			given[s] = append(given[s], e)
		} else {
			errs = append(errs, r.unsupported(e))
		}
	}
	c := defaults(given)
	for i := range settings {
		s := &settings[i]
		for _, e := range given[s] {
			if err := r.apply(&c, s, e); err != nil {
				errs = append(errs, fmt.Errorf("%v: %w", e, err))
			}
		}
		if s.env == "" {
			continue
		}
		if e := (entry{key: s.env, value: r.getenv(s.env)}); e.value != "" {
			if err := s.set(&c, "", e.value); err != nil {
				errs = append(errs, fmt.Errorf("%v: %w", e, err))
			}
		}
	}
	err := errors.Join(append(errs, r.refuseVariables())...)
	if err == nil { // or one bad value would be blamed on the keys that depend on it too
		err = errors.Join(relate(&c, given), r.formCluster(&c))
	}
	if err != nil {
		return Config{}, r.warnings, err
	}
	c.Files, c.Listeners, c.TLSListeners = r.files, distinct(c.Listeners), distinct(c.TLSListeners)
	c.MQTT.Listeners, c.MQTT.TLSListeners = distinct(c.MQTT.Listeners), distinct(c.MQTT.TLSListeners)
	return c, r.warnings, nil
}

// relate settles what depends on more than one key.
func relate(c *Config, given map[*setting][]entry) error {
	var errs []error
	for i := range settings {
		if s := &settings[i]; s.then != nil && len(given[s]) > 0 {
			if err := s.then(c); err != nil {
				errs = append(errs, fmt.Errorf("%v: %w", given[s][0], err))
			}
		}
	}
	return errors.Join(errs...)
}

func (r *reader) apply(c *Config, s *setting, e entry) error {
	value, err := r.expand(e)
	if err != nil {
		return err
	}
	if e.secret() && strings.HasPrefix(value, "encrypted:") {
		return errors.New("encrypted values are not supported; keep the plain value in a file and write $(<file)")
	}
	err = s.set(c, s.member(e.key), value)
	if reason, harmless := errors.AsType[caution](err); harmless {
		r.warn("%v: ignoring this line: %s", e, reason)
	} else if err != nil {
		return err
	}
	// These two read as in RabbitMQ, which is seldom what the writer meant.
	if e.cutAtHash && e.secret() {
		r.warn("%s: the value of %s ends at the #; if the # belongs to it, put the value in single quotes", e.place(), e.key)
	}
	if len(e.value) > 1 && strings.HasPrefix(e.value, `"`) && strings.HasSuffix(e.value, `"`) {
		r.warn("%s: the double quotes are part of the value of %s; only single quotes are removed", e.place(), e.key)
	}
	return nil
}
