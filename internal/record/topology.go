package record

import "github.com/warren/warren/internal/wire"

// Setting stores or removes one of the operator's documents: a vhost, a user,
// a permission and so on. They are few and change rarely, so they are JSON,
// which can gain a field without a new format.
type Setting struct {
	SettingKey
	Document string // empty to remove it
}

// SettingKey names a document. Each kind uses the parts that it needs.
type SettingKey struct{ Kind, VHost, User, Name string }

func (*Setting) kind() kind { return kindSetting }
func (r *Setting) fields(c *codec) {
	c.text(&r.Kind)
	c.text(&r.VHost)
	c.text(&r.User)
	c.text(&r.Name)
	c.text(&r.Document)
}

// Exchange declares an exchange.
type Exchange struct {
	VHost, Name, Type    string
	AutoDelete, Internal bool
	Arguments            wire.Table
	Durable              bool // the record's kind says it
}

func (r *Exchange) kind() kind {
	if r.Durable {
		return kindExchange
	}
	return kindTransientExchange
}

func (r *Exchange) fields(c *codec) {
	c.text(&r.VHost)
	c.text(&r.Name)
	c.text(&r.Type)
	c.flag(&r.AutoDelete)
	c.flag(&r.Internal)
	c.table(&r.Arguments)
}

// DeleteExchange deletes an exchange and the bindings from and to it.
type DeleteExchange struct{ VHost, Name string }

func (*DeleteExchange) kind() kind { return kindDeleteExchange }
func (r *DeleteExchange) fields(c *codec) {
	c.text(&r.VHost)
	c.text(&r.Name)
}

// Queue declares a queue.
type Queue struct {
	ID                uint64 // never reused
	VHost, Name, Type string
	AutoDelete        bool
	Arguments         wire.Table
	// These are encoded only for a queue that is not Stored, which only a cluster records.
	Durable bool
	Owner   uint64 // the session that an exclusive queue belongs to, or 0
	Hidden  bool   // the broker made it for a purpose of its own
}

// Stored reports whether the queue is declared to survive a restart.
func (r *Queue) Stored() bool { return r.Durable && r.Owner == 0 }

func (r *Queue) kind() kind {
	if r.Stored() {
		return kindQueue
	}
	return kindTransientQueue
}

func (r *Queue) fields(c *codec) {
	number(c, &r.ID)
	c.text(&r.VHost)
	c.text(&r.Name)
	c.text(&r.Type)
	c.flag(&r.AutoDelete)
	if c.table(&r.Arguments); !r.Stored() {
		c.flag(&r.Durable)
		number(c, &r.Owner)
		c.flag(&r.Hidden)
	}
}

// DeleteQueue deletes a queue with its messages and bindings.
type DeleteQueue struct{ ID uint64 }

func (*DeleteQueue) kind() kind        { return kindDeleteQueue }
func (r *DeleteQueue) fields(c *codec) { number(c, &r.ID) }

// Binding binds a queue or an exchange to an exchange.
type Binding struct {
	VHost, Source, Destination string
	ToExchange                 bool
	Key                        string
	Arguments                  wire.Table
}

func (*Binding) kind() kind { return kindBinding }
func (r *Binding) fields(c *codec) {
	c.text(&r.VHost)
	c.text(&r.Source)
	c.text(&r.Destination)
	c.flag(&r.ToExchange)
	c.text(&r.Key)
	c.table(&r.Arguments)
}

// Unbind removes a binding.
type Unbind struct{ Binding }

func (*Unbind) kind() kind { return kindUnbind }

// Edit replaces the arguments that a queue was declared with.
type Edit struct {
	Queue     uint64
	Arguments wire.Table
}

func (*Edit) kind() kind { return kindEdit }
func (r *Edit) fields(c *codec) {
	number(c, &r.Queue)
	c.table(&r.Arguments)
}

// Note stores or removes a value that a front end needs to survive a crash.
// It belongs to a queue and goes with it, or, with no queue, to its vhost.
type Note struct {
	VHost      string
	Queue      uint64
	Key, Value string // an empty value removes it
}

func (*Note) kind() kind { return kindNote }
func (r *Note) fields(c *codec) {
	c.text(&r.VHost)
	number(c, &r.Queue)
	c.text(&r.Key)
	c.text(&r.Value)
}
