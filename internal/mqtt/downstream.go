package mqtt

import (
	"encoding/binary"
	"encoding/json"
	"time"

	"github.com/warren/warren/internal/mqtt/packet"
)

const (
	// A packet is passed on only when it is whole, so that the next leader can send it again. But a large
	// one would take memory for each of its subscribers, so beyond gatherBytes of those they go as they come.
	gatherBytes = 32 << 20

	partBytes     = 64 << 10 // of a write, so that its progress shows
	stallInterval = 5 * time.Second
)

// downstream is the state of what a leg has brought.
type downstream struct {
	place   uint64 // of the next PUBLISH, or 0
	answers []byte // that are given for the client

	gathering int  // the size of the large packet that is counted in the server's total
	rest      int  // the bytes to come of one that is not
	wanted    bool // the client is getting those
}

func (d *downstream) torn() bool { return d.rest > 0 && d.wanted }

// relay passes on what one leader says, after all that came by earlier legs.
func (f *forwarder) relay(l *leg, earlier <-chan struct{}) {
	defer close(l.told)
	defer l.Release()
	var news []byte
	for size, more := 0, true; more && l.Fill() == nil; l.Consume(size) {
		if news, size, more = f.sift(l); more {
			<-earlier
			f.tell(news)
			news = nil
		}
	}
	close(l.read)
	<-earlier
	f.tell(news)
	f.broken = f.broken || l.torn()
	f.server.gathered.Add(-int64(l.gathering))
}

// sift takes what it can of a leg's buffer, and moves all that the client is to have to the front of that.
func (f *forwarder) sift(l *leg) (news []byte, size int, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := l.Buffered()
	for news = b[:0]; l.err == nil; {
		n, wanted := f.takeLocked(l, b[size:])
		if n == 0 {
			break
		}
		if wanted && len(news) == size { // it is in its place
			news = b[:size+n]
		} else if wanted {
			news = append(news, b[size:size+n]...)
		}
		size += n
	}
	if len(l.answers) > 0 {
		f.sendLocked(l.answers)
		l.answers = nil
		f.workers.Go(f.flush)
	}
	f.recountLocked()
	select {
	case f.answered <- struct{}{}:
	default:
	}
	return news, size, l.err == nil
}

// takeLocked deals with the first packet in b, or a part of one. It returns the size of that, or 0 to wait for more.
func (f *forwarder) takeLocked(l *leg, b []byte) (n int, wanted bool) {
	if l.rest > 0 {
		n = min(l.rest, len(b))
		l.rest -= n
		return n, l.wanted
	}
	h, start, size := packet.Measure(b)
	switch gathered := &f.server.gathered; {
	case size > 0 && size <= len(b):
		if l.gathering > 0 {
			gathered.Add(-int64(l.gathering))
			l.gathering = 0
		}
		return size, f.judgeLocked(l, h, b[start:size])
	case len(b) < largePacketBytes || l.gathering > 0 || h.Type() != packet.TypePublish:
		return 0, false
	case gathered.Add(int64(size)) <= gatherBytes:
		l.gathering = size
		return 0, false
	default:
		gathered.Add(-int64(size))
		l.rest, l.wanted = size-len(b), f.judgeLocked(l, h, b[start:])
		return len(b), l.wanted
	}
}

// judgeLocked reports whether a packet is news to the client. Of a PUBLISH it needs only the start.
func (f *forwarder) judgeLocked(l *leg, h packet.Header, body []byte) (news bool) {
	var answer packet.Ack
	switch t := h.Type(); {
	case t == packet.TypePublish && h.QoS() > 0:
		news, answer, l.err = f.deliveries.publish(new(packet.Glance(h, body)), l.place)
		l.place = 0
	case t == packet.TypePublish:
		news, l.place = l.place == 0 || !f.deliveries.hasHad(l.place), 0
	case t == packet.TypePubrel:
		news, answer = f.deliveries.release(binary.BigEndian.Uint16(body))
	case t == packet.TypeConnack:
		if news = true; l.terms != nil { // or it is a refusal
			f.beginLocked(l.terms)
		}
	case h == asideWelcome:
		l.err = json.Unmarshal(body, &l.terms)
	case h == asideCommitted:
		f.requests.commit(binary.BigEndian.Uint64(body))
	case h == asideSubscribed:
		f.requests.subscribed()
	case h == asidePlace:
		l.place = binary.BigEndian.Uint64(body)
	case h == asideEnd:
		l.err = errEnded
	default:
		news = f.requests.answer(t)
	}
	l.answers = appendAnswer(l.answers, answer, f.version)
	return news
}

// beginLocked starts to read from the client. Until then a new leader just gets its CONNECT again.
func (f *forwarder) beginLocked(t *terms) {
	f.greeting.Terms, f.deliveries.window, f.accepted = t, t.Window, true
	clear(f.password)
	f.workers.Go(f.listen)
}

// tell drops what follows a failure.
func (f *forwarder) tell(news []byte) {
	if len(news) == 0 {
		return
	}
	if f.stall == nil {
		f.stall = time.AfterFunc(time.Hour, f.stalled)
	}
	f.stall.Reset(stallInterval)
	defer f.stall.Stop()
	defer f.telling.Store(nil)
	for part := 0; len(news) > 0 && !f.broken; news = news[part:] {
		f.telling.Store(new(time.Now()))
		part = min(len(news), partBytes)
		if _, err := f.Socket.Write(news[:part]); err != nil {
			f.broken = true
			f.Disconnect(err)
		}
	}
}

// stalled runs while a write to the client waits. Nothing is read from the leg
// then, so only a write to that can show that the leader has ended the connection.
func (f *forwarder) stalled() {
	since := f.telling.Load()
	if since == nil {
		return
	}
	if f.holding.Load() && time.Since(*since) >= f.sendTimeout() {
		f.Disconnect(errNotReading)
	}
	f.mu.Lock()
	f.sendLocked(appendNumberAside(nil, asideRoom, 0))
	f.mu.Unlock()
	f.flush()
	f.stall.Reset(stallInterval)
}
