package admin

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

const (
	maxChosenIDs     = 10_000
	maxFilterHeaders = 32
	// nearbyPositions is how far apart two ids may be for reading through to be quicker than seeking.
	nearbyPositions = 2048
)

// Filter picks the messages that meet all of its conditions. The zero value picks every one.
type Filter struct {
	Statuses   []string `json:"statuses,omitempty"` // any of ready, unacknowledged, delayed and parked
	IDs        []string `json:"ids,omitempty"`      // any of these
	RoutingKey *string  `json:"routing_key,omitempty"`
	MessageID  *string  `json:"message_id,omitempty"`
	// Headers must be there and, where a value is given, read as that text.
	Headers map[string]*string `json:"headers,omitempty"`
	Body    string             `json:"body,omitempty"` // text that the body contains
	// Reason is why a message is parked, or else why it last died.
	Reason string `json:"reason,omitempty"`
}

// IsZero reports whether the filter picks every message.
func (f *Filter) IsZero() bool { return len(f.Statuses) == 0 && !f.searches() }

// searches reports whether messages have to be read to be picked.
func (f *Filter) searches() bool {
	return len(f.IDs) > 0 || f.RoutingKey != nil || f.MessageID != nil || len(f.Headers) > 0 || f.Body != "" || f.Reason != ""
}

// messageID names a message for as long as it is in its queue. A position
// alone would not do, since a new queue of the same name starts them again.
type messageID struct {
	priority   uint8
	position   uint64
	timeMillis int64
	checksum   uint32
}

const idFormat = "%d-%d-%x-%x"

func idOf(m *engine.Found) messageID {
	address, properties, body := m.Message.Parts()
	var sum uint32
	for _, part := range [...][]byte{address, properties, body} {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return messageID{m.Priority, m.Position, m.Message.TimeMillis(), sum}
}

func (id messageID) String() string {
	return fmt.Sprintf(idFormat, id.priority, id.position, id.timeMillis, id.checksum)
}

func parseID(text string) (id messageID, err error) {
	if _, err := fmt.Sscanf(text, idFormat, &id.priority, &id.position, &id.timeMillis, &id.checksum); err != nil || id.String() != text {
		return id, invalid("'%.80s' is not an id that browsing gave; to pick by the property message_id, use that condition", text)
	}
	return id, nil
}

const cursorFormat = "%d.%d.%d"

func cursorAt(p engine.Place) string {
	return fmt.Sprintf(cursorFormat, uint8(p.Status), p.Priority, p.Position)
}

func parseCursor(text string) (p engine.Place, err error) {
	if text == "" {
		return firstPlace(), nil
	}
	if _, err := fmt.Sscanf(text, cursorFormat, &p.Status, &p.Priority, &p.Position); err != nil || cursorAt(p) != text || p.Status >= queue.Statuses {
		return p, invalid("'%.80s' is not a cursor; give the value of next from the page before", text)
	}
	return p, nil
}

func firstPlace() engine.Place { return engine.Place{Priority: math.MaxUint8} }

// comparePlaces is the order of browsing.
func comparePlaces(a, b engine.Place) int {
	return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Position, b.Position))
}

// search is a filter that is ready for one use.
type search struct {
	Filter
	statuses []queue.Status
	unseen   map[messageID]bool
	body     []byte
}

func (f *Filter) compile() (*search, error) {
	if len(f.IDs) > maxChosenIDs || len(f.Headers) > maxFilterHeaders {
		return nil, invalid("a filter may have at most %d ids and %d headers", maxChosenIDs, maxFilterHeaders)
	}
	s := &search{Filter: *f, unseen: map[messageID]bool{}, body: []byte(f.Body)}
	var names []string
	for status := range queue.Statuses {
		if names = append(names, status.String()); len(f.Statuses) == 0 || slices.Contains(f.Statuses, status.String()) {
			s.statuses = append(s.statuses, status)
		}
	}
	for _, name := range f.Statuses {
		if !slices.Contains(names, name) {
			return nil, invalid("the status '%.80s' is not one of %v", name, names)
		}
	}
	for _, text := range f.IDs {
		id, err := parseID(text)
		if err != nil {
			return nil, err
		}
		s.unseen[id] = true
	}
	return s, nil
}

// leg is a stretch of a queue to read through.
type leg struct {
	engine.Selection
	last engine.Place
}

func (l *leg) covers(m *engine.Found) bool { return comparePlaces(m.Place, l.last) <= 0 }

// legs returns what a search reads from a place on: all of it, or only the surroundings of its ids.
func (s *search) legs(from engine.Place, skip int) (legs []leg) {
	if len(s.IDs) == 0 {
		return []leg{{engine.Selection{Statuses: s.statuses, From: &from, Skip: skip}, engine.Place{Status: queue.Statuses}}}
	}
	var places []engine.Place
	for id := range s.unseen {
		for _, status := range s.statuses {
			places = append(places, engine.Place{Status: status, Priority: id.priority, Position: id.position})
		}
	}
	slices.SortFunc(places, comparePlaces)
	for _, p := range keep(places, func(p engine.Place) bool { return comparePlaces(p, from) >= 0 }) {
		if n := len(legs) - 1; n >= 0 && legs[n].last.Status == p.Status && legs[n].last.Priority == p.Priority && p.Position-legs[n].last.Position < nearbyPositions {
			legs[n].last = p
		} else {
			legs = append(legs, leg{engine.Selection{Statuses: []queue.Status{p.Status}, From: &p}, p})
		}
	}
	return legs
}

// picks takes each id only once, even if its message changes status meanwhile.
func (s *search) picks(m *engine.Found) bool {
	if len(s.IDs) > 0 {
		id := idOf(m)
		if !s.unseen[id] {
			return false
		}
		delete(s.unseen, id)
	}
	address, properties, body := m.Message.Parts()
	if _, key := wire.SplitAddress(address); s.RoutingKey != nil && string(key) != *s.RoutingKey {
		return false
	}
	if s.MessageID != nil {
		if id, ok := properties.Get(wire.MessageID); !ok || string(id) != *s.MessageID {
			return false
		}
	}
	return (len(s.Headers) == 0 || s.picksHeaders(m.Message.Shown(0).Headers())) &&
		(s.Reason == "" || reasonOf(m) == s.Reason) && bytes.Contains(body, s.body)
}

func (s *search) picksHeaders(headers wire.Table) bool {
	for name, want := range s.Headers {
		if value, ok := headers.Get(name); !ok || want != nil && value.String() != *want {
			return false
		}
	}
	return true
}

func reasonOf(m *engine.Found) string {
	if m.Status == queue.Parked {
		return m.Reason.String()
	}
	_, properties, _ := m.Message.Parts()
	if deaths := deathsOf(properties.Headers()); len(deaths) > 0 {
		return deaths[0].Reason
	}
	return ""
}
