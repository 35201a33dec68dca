package wire

// QueueDeclare creates or checks a queue.
type QueueDeclare struct {
	Queue      string
	Passive    bool
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	NoWait     bool
	Arguments  Table
}

func (*QueueDeclare) ID() MethodID { return IDQueueDeclare }

func (m *QueueDeclare) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.Passive, &m.Durable, &m.Exclusive, &m.AutoDelete, &m.NoWait)
	c.table(&m.Arguments)
}

// QueueDeclareOk answers [QueueDeclare].
type QueueDeclareOk struct {
	Queue         string
	MessageCount  uint32
	ConsumerCount uint32
}

func (*QueueDeclareOk) ID() MethodID { return IDQueueDeclareOk }

func (m *QueueDeclareOk) walk(c *codec) {
	c.shortString(&m.Queue)
	c.long(&m.MessageCount)
	c.long(&m.ConsumerCount)
}

// QueueBind routes from an exchange to a queue.
type QueueBind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	NoWait     bool
	Arguments  Table
}

func (*QueueBind) ID() MethodID { return IDQueueBind }

func (m *QueueBind) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// QueueBindOk answers [QueueBind].
type QueueBindOk struct{}

func (*QueueBindOk) ID() MethodID { return IDQueueBindOk }
func (*QueueBindOk) walk(*codec)  {}

// QueuePurge drops a queue's ready messages.
type QueuePurge struct {
	Queue  string
	NoWait bool
}

func (*QueuePurge) ID() MethodID { return IDQueuePurge }

func (m *QueuePurge) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.NoWait)
}

// QueuePurgeOk answers [QueuePurge].
type QueuePurgeOk struct{ MessageCount uint32 }

func (*QueuePurgeOk) ID() MethodID    { return IDQueuePurgeOk }
func (m *QueuePurgeOk) walk(c *codec) { c.long(&m.MessageCount) }

// QueueDelete deletes a queue.
type QueueDelete struct {
	Queue    string
	IfUnused bool
	IfEmpty  bool
	NoWait   bool
}

func (*QueueDelete) ID() MethodID { return IDQueueDelete }

func (m *QueueDelete) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.IfUnused, &m.IfEmpty, &m.NoWait)
}

// QueueDeleteOk answers [QueueDelete].
type QueueDeleteOk struct{ MessageCount uint32 }

func (*QueueDeleteOk) ID() MethodID    { return IDQueueDeleteOk }
func (m *QueueDeleteOk) walk(c *codec) { c.long(&m.MessageCount) }

// QueueUnbind undoes a [QueueBind].
type QueueUnbind struct {
	Queue      string
	Exchange   string
	RoutingKey string
	Arguments  Table
}

func (*QueueUnbind) ID() MethodID { return IDQueueUnbind }

func (m *QueueUnbind) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.Exchange)
	c.shortString(&m.RoutingKey)
	c.table(&m.Arguments)
}

// QueueUnbindOk answers [QueueUnbind].
type QueueUnbindOk struct{}

func (*QueueUnbindOk) ID() MethodID { return IDQueueUnbindOk }
func (*QueueUnbindOk) walk(*codec)  {}
