package mqtt

import (
	"bytes"
	"errors"
	"time"

	"github.com/warren/warren/internal/mqtt/packet"
)

// A client may have this much unanswered. Once all together have sharedWindowBytes, each may have only one read's worth.
const (
	windowBytes       = 1 << 20
	sharedWindowBytes = 32 << 20
)

// listen passes on what the client sends, and then that it has ended.
func (f *forwarder) listen() {
	if refusal, ok := errors.AsType[*packet.Error](f.passPackets()); ok {
		f.Disconnect(refusal)
	}
	end := appendAside(nil, asideEnd, nil)
	f.mu.Lock()
	f.requests.add(end)
	f.sendLocked(end)
	f.mu.Unlock()
	f.flush()
}

func (f *forwarder) passPackets() error {
	silent := f.watchSilence()
	for {
		b := f.Socket.Buffered()
		size, mixed, err := wholePackets(b, f.server.options.MaxPacketBytes)
		f.pass(bytes.Clone(b[:size]), mixed)
		if f.Socket.Consume(size); err != nil {
			return err
		}
		if limit := f.server.cluster.MemoryBytes; len(b)-size > largePacketBytes && limit > 0 && f.server.pool.InUse() > limit {
			return packet.Errorf(packet.QuotaExceeded, "messages that are still arriving have reached the memory limit of %d MB; publish this one again later", limit>>20)
		}
		if f.awaitRoom(); f.keepAlive > 0 {
			silent.Reset(f.keepAlive * 3 / 2)
		}
		err = f.Socket.Fill()
		if silent.Stop(); err != nil {
			return err
		}
	}
}

// watchSilence returns a stopped timer that ends the connection, unless the client may be waiting for the leader.
func (f *forwarder) watchSilence() (timer *time.Timer) {
	excused := false
	timer = time.AfterFunc(time.Hour, func() {
		f.mu.Lock()
		waiting := f.counted > 0 && f.telling.Load() == nil && f.Context.Err() == nil
		again := waiting || excused // it has a whole period after the answer
		if excused = waiting; again {
			timer.Reset(f.keepAlive * 3 / 2)
		}
		if f.mu.Unlock(); !again {
			f.Disconnect(f.silence())
		}
	})
	timer.Stop()
	return timer
}

// wholePackets returns the size of those at the start of b, and whether some are not publishes.
func wholePackets(b []byte, limit int) (size int, mixed bool, err error) {
	for {
		h, _, n, err := packet.Split(b[size:], limit)
		if n == 0 {
			return size, mixed, err
		} else if h.Type() == packet.Reserved { // the leader would take it for an aside
			return size, mixed, notFromClient(h.Type())
		}
		size, mixed = size+n, mixed || h.Type() != packet.TypePublish
	}
}

// pass keeps the requests among whole packets, and sends on all but the answers that the leader is not ready for.
func (f *forwarder) pass(b []byte, mixed bool) {
	f.mu.Lock()
	from, room := 0, uint64(0)
	for at, n := 0, 0; at < len(b); at += n {
		var h packet.Header
		var body []byte
		h, body, n, _ = packet.Split(b[at:], len(b))
		if t := h.Type(); t == packet.TypePuback || t == packet.TypePubrec || t == packet.TypePubcomp {
			if ack, err := packet.ParseAck(t, body, f.version); err == nil {
				instead, freed := f.deliveries.acknowledge(ack)
				if room += freed; instead != ack {
					f.sendLocked(b[from:at])
					f.sendLocked(appendAnswer(nil, instead, f.version))
					from = at + n
				}
				continue
			}
		}
		if mixed { // or a ping would keep the whole read in memory
			f.requests.add(bytes.Clone(b[at : at+n]))
		} else {
			f.requests.add(b[at : at+n])
		}
	}
	if f.sendLocked(b[from:]); room > 0 {
		f.sendLocked(appendNumberAside(nil, asideRoom, room))
	}
	f.recountLocked()
	f.mu.Unlock()
	f.flush()
}

// appendAnswer passes over a zero Ack.
func appendAnswer(b []byte, a packet.Ack, v packet.Version) []byte {
	if a.ID == 0 {
		return b
	}
	return a.Append(b, v)
}

func (f *forwarder) awaitRoom() {
	defer f.holding.Store(false)
	for f.Context.Err() == nil {
		f.mu.Lock()
		own := f.counted
		if f.mu.Unlock(); own == 0 || own < windowBytes && f.server.unanswered.Load() < sharedWindowBytes {
			return
		}
		f.holding.Store(true)
		select {
		case <-f.answered:
		case <-f.Context.Done():
		}
	}
}
