package amqp

import (
	"log/slog"
	"slices"

	"github.com/warren/warren/internal/frontend"
	"github.com/warren/warren/internal/message"
	"github.com/warren/warren/internal/queue"
	"github.com/warren/warren/internal/wire"
)

// Encode implements frontend.Encoder.
func (c *connection) Encode(w *frontend.Writer, b []byte, events *queue.Events) []byte {
	posted := events.Posted
	for i := range events.List {
		switch e := &events.List[i]; e.Kind {
		case queue.Deliver, queue.GetOk, queue.Returned:
			b = c.appendMessage(w, b, e)
		case queue.Confirmed, queue.Refused:
			b = wire.AppendConfirm(b, e.Channel.Number, e.Tag, e.Multiple, e.Kind == queue.Confirmed)
		case queue.Posted:
			b, posted = append(b, posted[:e.Tag]...), posted[e.Tag:]
		case queue.Subscribed:
			b = wire.AppendMethod(b, e.Channel.Number, &wire.BasicConsumeOk{ConsumerTag: e.Consumer.Tag})
		case queue.Cancelled:
			b = wire.AppendMethod(b, e.Channel.Number, &wire.BasicCancel{ConsumerTag: e.Consumer.Tag, NoWait: true})
		case queue.Failed:
			f := e.Channel.Failure()
			c.Log(slog.LevelWarn, "closing a channel", f.Err, slog.Int("channel", int(e.Channel.Number)))
			refusal := refusalOf(f.Err)
			b = wire.AppendMethod(b, e.Channel.Number, &wire.ChannelClose{ReplyCode: refusal.Code, ReplyText: refusal.Error(), Cause: f.Cause})
		case queue.Blocked:
			if c.capabilities.blocked {
				b = wire.AppendMethod(b, 0, &wire.ConnectionBlocked{Reason: string(posted[:e.Tag])})
			}
			posted = posted[e.Tag:]
		case queue.Unblocked:
			if c.capabilities.blocked {
				b = wire.AppendMethod(b, 0, &wire.ConnectionUnblocked{})
			}
		}
	}
	return b
}

func (c *connection) appendMessage(w *frontend.Writer, b []byte, e *queue.Event) []byte {
	m, channel, frameMax := e.Message.Message(), e.Channel.Number, c.frameMax
	address, properties, body := m.Parts()
	if e.Returns > 0 || m.Is(message.Blind) {
		properties = m.Shown(e.Returns)
	}
	if e.Kind == queue.Deliver {
		b = wire.AppendDeliver(b, channel, e.Consumer.Tag, e.Tag, e.Redelivered, address)
	} else {
		b = wire.AppendMethod(b, channel, announcement(e, address))
	}
	b = wire.AppendContentHeader(b, channel, len(body), properties)
	if w.Copies(body) {
		return wire.AppendBody(b, channel, body, frameMax)
	}
	for piece := range slices.Chunk(body, frameMax-wire.FrameOverhead) {
		b = wire.AppendBodyFrameStart(b, channel, len(piece))
		b = append(w.Splice(b, piece), wire.FrameEnd)
	}
	return b
}

func announcement(e *queue.Event, address []byte) wire.Method {
	exchange, key := wire.SplitAddress(address)
	if e.Kind == queue.Returned {
		return &wire.BasicReturn{ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: string(exchange), RoutingKey: string(key)}
	}
	return &wire.BasicGetOk{
		DeliveryTag: e.Tag, Redelivered: e.Redelivered, Exchange: string(exchange), RoutingKey: string(key), MessageCount: e.Remaining,
	}
}
