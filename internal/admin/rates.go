package admin

import (
	"math"
	"slices"
	"time"
)

// maxSamples bounds the things in one answer times the samples of each.
const maxSamples = 250_000

// Range asks for samples, Step apart and up to Age old. The zero value asks for none.
type Range struct{ Age, Step time.Duration }

func (r Range) points() int {
	if r.Age <= 0 || r.Step <= 0 {
		return 0
	}
	return int(min(r.Age/r.Step, maxSamples)) + 1
}

// Ranges say which figures of a view come with their history.
type Ranges struct{ Lengths, MessageRates, DataRates, NodeStats Range }

// Details say how a figure moves.
type Details struct {
	// Rate is its change per second over the last 5 to 10 seconds.
	Rate float64 `json:"rate"`
	*Trend
}

// Trend is a figure over a range.
type Trend struct {
	Samples     []Sample `json:"samples"` // the newest first
	Average     float64  `json:"avg"`
	AverageRate float64  `json:"avg_rate"`
}

// Sample is a figure at one time.
type Sample struct {
	Value      int64 `json:"sample"`
	TimeMillis int64 `json:"timestamp"`
}

// reading is the history as one request sees it.
type reading struct {
	Ranges
	sampler *sampler
	history history
	from    tick // where rates start: a tick that is sure to have been sampled
	seconds float64
}

// read begins an answer about a number of things.
func (a *Admin) read(r Ranges, things int) (*reading, error) {
	if points := max(r.Lengths.points(), r.MessageRates.points(), r.DataRates.points(), r.NodeStats.points()); points*things > maxSamples {
		return nil, invalid("that is more than %d samples; ask for a shorter age, a longer increment or fewer objects", maxSamples)
	}
	s := a.sampler
	from := max(s.now()-1, 0)
	return &reading{r, s, *s.history.Load(), from, max(time.Since(s.timeOf(from)), sampleInterval).Seconds()}, nil
}

// meter sets a thing's present figures beside their past.
type meter struct {
	*reading
	live figures
	past []series // summed
}

func (r *reading) meter(live figures, parts ...subject) *meter {
	return &meter{r, live, convert(parts, func(who subject) series { return r.history[who] })}
}

// drifting returns a meter for figures that move while the sampler rests, as
// heartbeats do, whose change must be spread over all that time.
func (m *meter) drifting() *meter {
	r := *m.reading
	r.seconds = max(r.seconds, time.Since(r.sampler.timeOf(tick(r.sampler.sampled.Load()))).Seconds())
	return &meter{&r, m.live, m.past}
}

func (m *meter) valueAt(t tick, f figure) (sum int64) {
	for _, s := range m.past {
		sum += s.at(t).value(f)
	}
	return sum
}

// change is never negative for a counter, whose sum drops when a part of it is deleted.
func change(f figure, from, to int64) float64 {
	if f.isLevel() {
		return float64(to - from)
	}
	return float64(max(to-from, 0))
}

func (m *meter) get(f figure, r Range) (int64, Details) {
	rate := change(f, m.valueAt(m.from, f), m.live[f]) / m.seconds
	return m.live[f], Details{math.Round(rate*10) / 10, m.trend(f, r)}
}

func (m *meter) trend(f figure, r Range) *Trend {
	if r.points() == 0 {
		return nil
	}
	step := max(tick(r.Step/sampleInterval), 1)
	t := &Trend{Samples: make([]Sample, 1+tick(r.Age/sampleInterval)/step)}
	// The tick that has just begun may not have been sampled yet.
	newest := m.from / step * step
	for i := range t.Samples {
		at := newest - tick(i)*step
		t.Samples[i] = Sample{m.valueAt(at, f), m.sampler.timeOf(at).UnixMilli()}
		t.Average += float64(t.Samples[i].Value) / float64(len(t.Samples))
	}
	if last, first := t.Samples[0], t.Samples[len(t.Samples)-1]; last != first {
		t.AverageRate = change(f, first.Value, last.Value) * 1000 / float64(last.TimeMillis-first.TimeMillis)
	}
	return t
}

// idleSince returns when one thing's figures last moved, or "" if they still do.
func (m *meter) idleSince() string {
	samples := m.past[0].samples
	if n := len(samples); n > 0 && samples[n-1].at <= m.from && slices.Equal(samples[n-1].values, m.live.trimmed()) {
		return m.sampler.timeOf(samples[n-1].at).UTC().Format("2006-01-02T15:04:05.000-07:00")
	}
	return ""
}

// Lengths count the messages in queues.
type Lengths struct {
	Messages              int64   `json:"messages"`
	MessagesDetails       Details `json:"messages_details"`
	Ready                 int64   `json:"messages_ready"`
	ReadyDetails          Details `json:"messages_ready_details"`
	Unacknowledged        int64   `json:"messages_unacknowledged"`
	UnacknowledgedDetails Details `json:"messages_unacknowledged_details"`
}

func (m *meter) lengths() (l Lengths) {
	l.Messages, l.MessagesDetails = m.get(messages, m.Lengths)
	l.Ready, l.ReadyDetails = m.get(ready, m.Lengths)
	l.Unacknowledged, l.UnacknowledgedDetails = m.get(unacknowledged, m.Lengths)
	return l
}

// MessageStats count messages since the broker started.
type MessageStats struct {
	Publish             int64   `json:"publish"`
	PublishDetails      Details `json:"publish_details"`
	DeliverGet          int64   `json:"deliver_get"` // the next four together
	DeliverGetDetails   Details `json:"deliver_get_details"`
	Deliver             int64   `json:"deliver"`
	DeliverDetails      Details `json:"deliver_details"`
	DeliverNoAck        int64   `json:"deliver_no_ack"`
	DeliverNoAckDetails Details `json:"deliver_no_ack_details"`
	Get                 int64   `json:"get"`
	GetDetails          Details `json:"get_details"`
	GetNoAck            int64   `json:"get_no_ack"`
	GetNoAckDetails     Details `json:"get_no_ack_details"`
	GetEmpty            int64   `json:"get_empty"`
	GetEmptyDetails     Details `json:"get_empty_details"`
	Redeliver           int64   `json:"redeliver"`
	RedeliverDetails    Details `json:"redeliver_details"`
	Ack                 int64   `json:"ack"`
	AckDetails          Details `json:"ack_details"`
	*Confirms                   // of channels and the broker
	*Unroutable                 // of the broker
}

// Confirms count the publishes that were confirmed.
type Confirms struct {
	Confirm        int64   `json:"confirm"`
	ConfirmDetails Details `json:"confirm_details"`
}

// Unroutable counts the publishes that reached no queue.
type Unroutable struct {
	Returned        int64   `json:"return_unroutable"`
	ReturnedDetails Details `json:"return_unroutable_details"`
	Dropped         int64   `json:"drop_unroutable"`
	DroppedDetails  Details `json:"drop_unroutable_details"`
}

func (m *meter) messageStats() *MessageStats {
	s, r := new(MessageStats), m.MessageRates
	s.Publish, s.PublishDetails = m.get(published, r)
	s.DeliverGet, s.DeliverGetDetails = m.get(deliveredOrGot, r)
	s.Deliver, s.DeliverDetails = m.get(delivered, r)
	s.DeliverNoAck, s.DeliverNoAckDetails = m.get(deliveredNoAck, r)
	s.Get, s.GetDetails = m.get(got, r)
	s.GetNoAck, s.GetNoAckDetails = m.get(gotNoAck, r)
	s.GetEmpty, s.GetEmptyDetails = m.get(gotEmpty, r)
	s.Redeliver, s.RedeliverDetails = m.get(redelivered, r)
	s.Ack, s.AckDetails = m.get(acked, r)
	return s
}

// hasTraffic reports whether any message has come, gone or been asked for.
func (m *meter) hasTraffic() bool {
	return m.live[published]+m.live[deliveredOrGot]+m.live[gotEmpty] > 0
}

func (m *meter) confirms() *Confirms {
	c := new(Confirms)
	c.Confirm, c.ConfirmDetails = m.get(confirmed, m.MessageRates)
	return c
}

func (m *meter) unroutable() *Unroutable {
	u := new(Unroutable)
	u.Returned, u.ReturnedDetails = m.get(returned, m.MessageRates)
	u.Dropped, u.DroppedDetails = m.get(dropped, m.MessageRates)
	return u
}

// Traffic counts the bytes of open connections.
type Traffic struct {
	Received        int64   `json:"recv_oct"`
	ReceivedDetails Details `json:"recv_oct_details"`
	Sent            int64   `json:"send_oct"`
	SentDetails     Details `json:"send_oct_details"`
}

func (m *meter) traffic() (t Traffic) {
	m = m.drifting()
	t.Received, t.ReceivedDetails = m.get(in, m.DataRates)
	t.Sent, t.SentDetails = m.get(out, m.DataRates)
	return t
}

// Churn counts what has been opened and closed since the broker started.
type Churn struct {
	ConnectionCreated        int64   `json:"connection_created"`
	ConnectionCreatedDetails Details `json:"connection_created_details"`
	ConnectionClosed         int64   `json:"connection_closed"`
	ConnectionClosedDetails  Details `json:"connection_closed_details"`
	ChannelCreated           int64   `json:"channel_created"`
	ChannelCreatedDetails    Details `json:"channel_created_details"`
	ChannelClosed            int64   `json:"channel_closed"`
	ChannelClosedDetails     Details `json:"channel_closed_details"`
	QueueDeclared            int64   `json:"queue_declared"`
	QueueDeclaredDetails     Details `json:"queue_declared_details"`
	QueueCreated             int64   `json:"queue_created"`
	QueueCreatedDetails      Details `json:"queue_created_details"`
	QueueDeleted             int64   `json:"queue_deleted"`
	QueueDeletedDetails      Details `json:"queue_deleted_details"`
}

func (m *meter) churn(r Range) (c Churn) {
	c.ConnectionCreated, c.ConnectionCreatedDetails = m.get(connectionsCreated, r)
	c.ConnectionClosed, c.ConnectionClosedDetails = m.get(connectionsClosed, r)
	c.ChannelCreated, c.ChannelCreatedDetails = m.get(channelsCreated, r)
	c.ChannelClosed, c.ChannelClosedDetails = m.get(channelsClosed, r)
	c.QueueDeclared, c.QueueDeclaredDetails = m.get(queuesDeclared, r)
	c.QueueCreated, c.QueueCreatedDetails = m.get(queuesCreated, r)
	c.QueueDeleted, c.QueueDeletedDetails = m.get(queuesDeleted, r)
	return c
}
