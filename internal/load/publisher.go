package load

import (
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/wire"
)

// batchBytes is about how much a publisher writes at once.
const batchBytes = 128 << 10

// Publisher sends on channel 1, and keeps count of the confirms that it is owed.
type Publisher struct {
	*Conn
	Refused int // messages that the broker nacked

	window      int
	sent        uint64
	unconfirmed positions.Set
	answered    func(confirmed, refused int) // if set, is told of each confirm
}

// NewPublisher takes a connection over. The window is the most messages that
// may be unconfirmed; with 0 there are no confirms.
func NewPublisher(c *Conn, window int) (*Publisher, error) {
	p := &Publisher{Conn: c, window: window}
	if window == 0 {
		return p, nil
	}
	return p, c.Call(1, &wire.ConfirmSelect{})
}

// Batch returns how many such messages to publish between calls of MakeRoom.
func (p *Publisher) Batch(t *Template) int {
	batch := batchBytes / (len(t.method) + len(t.content))
	if p.window > 0 {
		batch = min(batch, p.window/4) // so that some are on their way while others are synced
	}
	return max(1, batch)
}

// Publish adds a message to what is held.
func (p *Publisher) Publish(t *Template, s Stamp) {
	p.Conn.Publish(t, s)
	if p.sent++; p.window > 0 {
		p.unconfirmed.Add(p.sent)
	}
}

// MakeRoom writes what is held, and waits until the window has room for so many more.
func (p *Publisher) MakeRoom(messages int) error {
	err := p.Flush()
	for err == nil && p.unconfirmed.Len() > max(0, p.window-messages) {
		err = p.readConfirm()
	}
	return err
}

// Settle writes what is held, and waits for every confirm.
func (p *Publisher) Settle() error { return p.MakeRoom(p.window) }

// readConfirm handles one frame.
func (p *Publisher) readConfirm() error {
	f, err := p.next()
	if err != nil || f.Type != wire.FrameMethod {
		return err
	}
	id := wire.PeekMethod(f.Payload)
	if id != wire.IDBasicAck && id != wire.IDBasicNack {
		return p.notice(f)
	}
	answer, err := wire.ParseSettle(f.Payload)
	if err != nil {
		return err
	}
	before := p.unconfirmed.Len()
	if answer.Multiple {
		last := min(answer.Tag-1, p.sent-1) + 1 // tag 0 stands for all
		covered := positions.Range(0, last+1)
		p.unconfirmed.Subtract(&covered)
	} else {
		p.unconfirmed.Remove(answer.Tag)
	}
	confirmed, refused := before-p.unconfirmed.Len(), 0
	if id == wire.IDBasicNack {
		confirmed, refused = 0, confirmed
	}
	if p.Refused += refused; p.answered != nil {
		p.answered(confirmed, refused)
	}
	return nil
}
