package record

import (
	"github.com/warren/warren/internal/positions"
	"github.com/warren/warren/internal/wire"
)

// The records of this file are written only in a cluster. They hold all that a
// new leader needs to carry a client's session on, and all that the client is told.

// OfSession is a record about one session.
type OfSession interface {
	Record
	SessionID() uint64
}

// In names the session that a record is about.
type In struct{ Session uint64 }

// SessionID implements OfSession.
func (in In) SessionID() uint64 { return in.Session }

// Session starts a session.
type Session struct {
	In
	Gateway uint64 // the run of the node that the client is connected to
	Ticket  uint64 // that node's name for the connection
	VHost   string
	Client  string // who it is, as JSON
}

func (*Session) kind() kind { return kindSession }
func (r *Session) fields(c *codec) {
	number(c, &r.Session)
	number(c, &r.Gateway)
	number(c, &r.Ticket)
	c.text(&r.VHost)
	c.text(&r.Client)
}

// Progress is a session's last record in each entry that has any.
type Progress struct {
	In
	Input  uint64 // the client's bytes that have been carried out
	Output uint64 // about how many it has been told
	// Unfinished are the channels that have an incomplete message or an open
	// transaction. Those are not in the log, so the gateway keeps their frames.
	Unfinished []Unfinished
	Ending     *Ending // if the session is over
}

// Unfinished says from where in the input on a channel's frames are yet to take effect.
type Unfinished struct {
	Channel uint16
	Since   uint64
}

// Ending is why a session or a channel was closed.
type Ending struct {
	Code  wire.Code // 0 if the client is not to be told
	Text  string
	Cause wire.MethodID
}

func (c *codec) ending(e **Ending) {
	ended := *e != nil
	if c.flag(&ended); !ended {
		return
	}
	if c.decoding {
		*e = new(Ending)
	}
	number(c, &(*e).Code)
	c.text(&(*e).Text)
	number(c, &(*e).Cause)
}

func (*Progress) kind() kind { return kindProgress }
func (r *Progress) fields(c *codec) {
	number(c, &r.Session)
	number(c, &r.Input)
	number(c, &r.Output)
	list(c, &r.Unfinished, func(c *codec, u *Unfinished) {
		number(c, &u.Channel)
		number(c, &u.Since)
	})
	c.ending(&r.Ending)
}

// On names the channel that a record is about.
type On struct {
	In
	Channel uint16
}

func (c *codec) channel(on *On) {
	number(c, &on.Session)
	number(c, &on.Channel)
}

// Channel opens, changes or closes a channel.
type Channel struct {
	On
	Open                              bool
	Confirming, Transactional, Paused bool
	Prefetch, ConsumerPrefetch        int
	LastTag, LastConfirm              uint64
	LastQueue                         string
	Failure                           *Ending
}

func (*Channel) kind() kind { return kindChannel }
func (r *Channel) fields(c *codec) {
	c.channel(&r.On)
	c.flag(&r.Open)
	c.flag(&r.Confirming)
	c.flag(&r.Transactional)
	c.flag(&r.Paused)
	number(c, &r.Prefetch)
	number(c, &r.ConsumerPrefetch)
	number(c, &r.LastTag)
	number(c, &r.LastConfirm)
	c.text(&r.LastQueue)
	c.ending(&r.Failure)
}

// Consumer starts a subscription or, with no queue, ends it.
type Consumer struct {
	On
	Tag                         string
	Queue                       uint64
	Serial                      uint64 // orders all consumers by age
	AfterTag                    uint64 // deliveries up to this one went to an earlier consumer, if they bear its Tag
	NoAck, Exclusive, Revocable bool
	Prefetch                    int
	Arguments                   wire.Table
}

func (*Consumer) kind() kind { return kindConsumer }
func (r *Consumer) fields(c *codec) {
	c.channel(&r.On)
	c.text(&r.Tag)
	number(c, &r.Queue)
	number(c, &r.Serial)
	number(c, &r.AfterTag)
	c.flag(&r.NoAck)
	c.flag(&r.Exclusive)
	c.flag(&r.Revocable)
	number(c, &r.Prefetch)
	c.table(&r.Arguments)
}

// Deliveries hands a client messages of consecutive positions under consecutive
// tags. Its gateway takes their bytes from its own copy of the queue.
type Deliveries struct {
	On
	Target
	Tag                     uint64 // of the first
	Consumer                string
	Get, NoAck, Redelivered bool
	Returns, Remaining      uint32
	TimeMillis              int64
	BodySizes               []uint32 // one for each
}

// EndTag returns the tag after the last.
func (r *Deliveries) EndTag() uint64 { return r.Tag + uint64(len(r.BodySizes)) }

func (*Deliveries) kind() kind { return kindDeliveries }
func (r *Deliveries) fields(c *codec) {
	c.channel(&r.On)
	c.lane(&r.LaneID)
	c.position(&r.Position)
	c.position(&r.Tag)
	c.text(&r.Consumer)
	c.flag(&r.Get)
	c.flag(&r.NoAck)
	c.flag(&r.Redelivered)
	number(c, &r.Returns)
	number(c, &r.Remaining)
	number(c, &r.TimeMillis)
	list(c, &r.BodySizes, number[uint32])
}

// Settled says that a channel no longer holds the messages of some deliveries.
type Settled struct {
	On
	Tags      positions.Set
	TakenBack bool // and the client may still settle them, to no effect
}

func (*Settled) kind() kind { return kindSettled }
func (r *Settled) fields(c *codec) {
	c.channel(&r.On)
	c.set(&r.Tags)
	c.flag(&r.TakenBack)
}

// News is what a Tell is about.
type News uint8

// The kinds of news, with the fields that they use.
const (
	NewsBytes      News = iota // Text, as the front end has encoded it
	NewsConfirmed              // Tag, Multiple
	NewsRefused                // Tag, Multiple
	NewsReturned               // Text is a message
	NewsSubscribed             // Text is a consumer's tag
	NewsCancelled              // Text is a consumer's tag
	NewsFailed                 // Failure
	NewsBlocked                // Text is the reason
	NewsUnblocked
)

// Tell is anything but a delivery that a client is told.
type Tell struct {
	On
	News     News
	Tag      uint64
	Multiple bool
	Text     string
	Failure  *Ending
}

func (*Tell) kind() kind { return kindTell }
func (r *Tell) fields(c *codec) {
	c.channel(&r.On)
	number(c, &r.News)
	number(c, &r.Tag)
	c.flag(&r.Multiple)
	c.text(&r.Text)
	c.ending(&r.Failure)
}

// Delivered says that the messages of a lane below a position have been delivered before.
type Delivered struct{ Target }

func (*Delivered) kind() kind { return kindDelivered }
func (r *Delivered) fields(c *codec) {
	c.lane(&r.LaneID)
	c.position(&r.Position)
}
