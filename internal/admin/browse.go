package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/engine"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

const (
	defaultBrowseLimit = 20
	// A page ends early once it holds this much, or has searched for this long.
	maxBrowseBytes = 16 << 20
	searchPatience = time.Second
)

// Source is where messages wait: a queue or, with Exchange, an exchange that delays them.
type Source struct {
	VHost, Name string
	Exchange    bool
}

func (s Source) inVHost() broker.Source { return broker.Source{Name: s.Name, Exchange: s.Exchange} }

func (s Source) kind() string {
	if s.Exchange {
		return "exchange"
	}
	return "queue"
}

// StoredMessage is a message that was looked at where it lies. Times are Unix milliseconds.
type StoredMessage struct {
	ID            string  `json:"id,omitempty"`
	Status        string  `json:"status,omitempty"`
	ArrivedMillis int64   `json:"arrived_at,omitempty"`
	DueMillis     int64   `json:"due_at,omitempty"` // when a delayed one goes on
	DeliveryCount uint32  `json:"delivery_count,omitempty"`
	ParkedReason  string  `json:"parked_reason,omitempty"`
	Deaths        []Death `json:"deaths,omitempty"` // the latest first

	Exchange   ExactText       `json:"exchange"`
	RoutingKey ExactText       `json:"routing_key"`
	Properties ExactProperties `json:"properties"`
	BodyBytes  int             `json:"payload_bytes"`
	Truncated  bool            `json:"payload_truncated,omitempty"`
	Body       []byte          `json:"-"`
}

// Death is an entry of the header x-death: how often a message died in a queue for a reason, and when it first did.
type Death struct {
	Queue       string   `json:"queue"`
	Reason      string   `json:"reason"`
	Count       int64    `json:"count"`
	TimeMillis  int64    `json:"time"`
	Exchange    string   `json:"exchange"`
	RoutingKeys []string `json:"routing_keys"`
}

// deathsOf takes what it can, since a publisher may put anything in the header.
func deathsOf(headers wire.Table) (deaths []Death) {
	history, _ := headers.Get("x-death")
	entries, _ := history.Array()
	for entry := range entries {
		fields, ok := entry.Table()
		if !ok {
			continue
		}
		field := func(name string) wire.Value { v, _ := fields.Get(name); return v }
		text := func(name string) string { s, _ := field(name).Text(); return s }
		d := Death{Queue: text("queue"), Reason: text("reason"), Exchange: text("exchange"), RoutingKeys: []string{}}
		d.Count, _ = field("count").Int()
		if t := field("time"); t.Kind == 'T' {
			d.TimeMillis = int64(binary.BigEndian.Uint64(t.Data)) * 1000
		}
		keys, _ := field("routing-keys").Array()
		for key := range keys {
			d.RoutingKeys = append(d.RoutingKeys, key.String())
		}
		deaths = append(deaths, d)
	}
	return deaths
}

// storedMessage copies what it returns.
func (s Source) storedMessage(f *engine.Found, truncateBytes int) StoredMessage {
	address, _, body := f.Message.Parts()
	exchange, key := wire.SplitAddress(address)
	properties := f.Message.Shown(0)
	m := StoredMessage{
		ID: idOf(f).String(), Status: f.Status.String(), ArrivedMillis: f.Message.TimeMillis(), DueMillis: f.RetryMillis,
		DeliveryCount: f.Returns, Deaths: deathsOf(properties.Headers()),
		Exchange: ExactText(exchange), RoutingKey: ExactText(key), Properties: bytes.Clone(properties), BodyBytes: len(body),
	}
	if m.Truncated = truncateBytes > 0 && len(body) > truncateBytes; m.Truncated {
		body = cutBody(body, truncateBytes)
	}
	m.Body = bytes.Clone(body)
	if f.Status == queue.Parked {
		m.ParkedReason = f.Reason.String()
	} else if s.Exchange {
		m.DueMillis = m.ArrivedMillis + min(f.Message.DelayMillis(), queue.Never-m.ArrivedMillis)
	}
	return m
}

// BrowseRequest picks a page of messages.
type BrowseRequest struct {
	Filter
	Cursor string `json:"cursor,omitempty"` // the Next of the page before
	// Offset passes over messages without reading them, so it goes with no condition but Statuses.
	Offset        int `json:"offset,omitempty"`
	Limit         int `json:"limit,omitempty"`    // 20 unless set, and at most MaxPageSize
	TruncateBytes int `json:"truncate,omitempty"` // 0 keeps bodies whole
}

// MessagePage is part of a source's messages: by status, then by falling priority, then in their order.
type MessagePage struct {
	Messages []StoredMessage `json:"messages"`
	// Next is the cursor to go on from, or "" at the end. A search that ran out of time has one, even with no message.
	Next    string        `json:"next,omitempty"`
	Scanned int           `json:"scanned"`
	Counts  MessageCounts `json:"counts"` // of the whole source
}

// MessageCounts are a source's messages by status.
type MessageCounts struct {
	Ready          int `json:"ready"`
	Unacknowledged int `json:"unacknowledged"`
	Delayed        int `json:"delayed"`
	Parked         int `json:"parked"`
}

func (c MessageCounts) sum(statuses []queue.Status) (n int) {
	for _, status := range statuses {
		n += [queue.Statuses]int{c.Ready, c.Unacknowledged, c.Delayed, c.Parked}[status]
	}
	return n
}

// countMessages finds none in a source that is missing or closed to the actor.
func (u *Actor) countMessages(s Source) (c MessageCounts) {
	if x, err := u.findExchange(s.VHost, s.Name); err == nil && s.Exchange {
		stats := u.admin.engine.ExchangeStats([]*catalog.Exchange{x})[0]
		return MessageCounts{Delayed: stats.Delayed.Messages, Parked: stats.Parked.Messages}
	}
	if q, err := u.findQueue(s.VHost, s.Name); err == nil && !s.Exchange {
		for _, stats := range u.admin.engine.QueueStats([]*catalog.Queue{q}) {
			c = MessageCounts{stats.Ready.Messages, stats.Unacknowledged.Messages, stats.Delayed.Messages, stats.Parked.Messages}
		}
	}
	return c
}

// Browse returns a page of messages, and changes nothing. It needs the right to consume them.
func (u *Actor) Browse(ctx context.Context, s Source, r BrowseRequest) (MessagePage, error) {
	page := MessagePage{Messages: []StoredMessage{}}
	switch {
	case r.Offset < 0 || r.TruncateBytes < 0 || r.Limit < 0 || r.Limit > MaxPageSize:
		return page, invalid("the limit must be from 1 to %d, and offset and truncate 0 or more", MaxPageSize)
	case r.Offset > 0 && r.searches():
		return page, invalid("a search cannot have an offset; go on from its cursor")
	}
	search, badFilter := r.compile()
	from, badCursor := parseCursor(r.Cursor)
	if err := cmp.Or(badFilter, badCursor); err != nil {
		return page, err
	}
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	limit, size := cmp.Or(r.Limit, defaultBrowseLimit), 0
	err := u.scan(s, search.legs(from, r.Offset), func(f *engine.Found) bool {
		if len(page.Messages) == limit || size >= maxBrowseBytes || page.Scanned > 0 && r.searches() && ctx.Err() != nil {
			page.Next = cursorAt(f.Place)
			return false
		}
		if page.Scanned++; search.picks(f) {
			m := s.storedMessage(f, r.TruncateBytes)
			page.Messages, size = append(page.Messages, m), size+len(m.Properties)+len(m.Body)
		}
		return true
	})
	if err == nil {
		page.Counts = u.countMessages(s)
	}
	return page, err
}

// ExportMessages hands over, whole and in Browse's order, the messages that a
// source has now and a filter picks. It changes nothing.
func (u *Actor) ExportMessages(ctx context.Context, s Source, filter Filter, take func(StoredMessage) error) error {
	search, err := filter.compile()
	if err != nil {
		return err
	}
	var stopped error
	exported := 0
	err = u.scan(s, search.legs(firstPlace(), 0), func(f *engine.Found) bool {
		if stopped = ctx.Err(); stopped == nil && search.picks(f) {
			stopped = take(s.storedMessage(f, 0))
			exported++
		}
		return stopped == nil
	})
	if exported > 0 {
		u.audit("exported messages", "vhost", s.VHost, s.kind(), s.Name, "messages", exported)
	}
	return cmp.Or(err, stopped)
}

// scan visits the messages of some legs until visit returns false.
func (u *Actor) scan(s Source, legs []leg, visit func(*engine.Found) bool) error {
	if len(legs) == 0 { // the source and the right to it are checked all the same
		legs = []leg{{Selection: engine.Selection{From: &engine.Place{Status: queue.Statuses}}}}
	}
	return u.visit(s.VHost, func(c *broker.Client) (err error) {
		for more := true; more && err == nil && len(legs) > 0; legs = legs[1:] {
			err = c.Browse(s.inVHost(), legs[0].Selection, func(f *engine.Found) bool {
				if !legs[0].covers(f) {
					return false
				}
				more = visit(f)
				return more
			})
		}
		return err
	})
}
