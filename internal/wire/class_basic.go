package wire

// BasicQos limits unacknowledged deliveries.
type BasicQos struct {
	PrefetchSize  uint32
	PrefetchCount uint16
	Global        bool
}

func (*BasicQos) ID() MethodID { return IDBasicQos }

func (m *BasicQos) walk(c *codec) {
	c.long(&m.PrefetchSize)
	c.short(&m.PrefetchCount)
	c.bits(&m.Global)
}

// BasicQosOk answers [BasicQos].
type BasicQosOk struct{}

func (*BasicQosOk) ID() MethodID { return IDBasicQosOk }
func (*BasicQosOk) walk(*codec)  {}

// BasicConsume starts a consumer.
type BasicConsume struct {
	Queue       string
	ConsumerTag string
	NoLocal     bool
	NoAck       bool
	Exclusive   bool
	NoWait      bool
	Arguments   Table
}

func (*BasicConsume) ID() MethodID { return IDBasicConsume }

func (m *BasicConsume) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoLocal, &m.NoAck, &m.Exclusive, &m.NoWait)
	c.table(&m.Arguments)
}

// BasicConsumeOk answers [BasicConsume].
type BasicConsumeOk struct{ ConsumerTag string }

func (*BasicConsumeOk) ID() MethodID    { return IDBasicConsumeOk }
func (m *BasicConsumeOk) walk(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicCancel ends a consumer; either peer may send it.
type BasicCancel struct {
	ConsumerTag string
	NoWait      bool
}

func (*BasicCancel) ID() MethodID { return IDBasicCancel }

func (m *BasicCancel) walk(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.bits(&m.NoWait)
}

// BasicCancelOk answers [BasicCancel].
type BasicCancelOk struct{ ConsumerTag string }

func (*BasicCancelOk) ID() MethodID    { return IDBasicCancelOk }
func (m *BasicCancelOk) walk(c *codec) { c.shortString(&m.ConsumerTag) }

// BasicPublish precedes a published message; see also [ParsePublish].
type BasicPublish struct {
	Exchange   string
	RoutingKey string
	Mandatory  bool
	Immediate  bool
}

func (*BasicPublish) ID() MethodID { return IDBasicPublish }

func (m *BasicPublish) walk(c *codec) {
	c.reservedShort()
	c.address(&m.Exchange, &m.RoutingKey)
	c.bits(&m.Mandatory, &m.Immediate)
}

// BasicReturn precedes a message that goes back to its publisher.
type BasicReturn struct {
	ReplyCode  Code
	ReplyText  string
	Exchange   string
	RoutingKey string
}

func (*BasicReturn) ID() MethodID { return IDBasicReturn }

func (m *BasicReturn) walk(c *codec) {
	c.reply(&m.ReplyCode, &m.ReplyText)
	c.address(&m.Exchange, &m.RoutingKey)
}

// BasicDeliver precedes a message for a consumer; see also [AppendDeliver].
type BasicDeliver struct {
	ConsumerTag string
	DeliveryTag uint64
	Redelivered bool
	Exchange    string
	RoutingKey  string
}

func (*BasicDeliver) ID() MethodID { return IDBasicDeliver }

func (m *BasicDeliver) walk(c *codec) {
	c.shortString(&m.ConsumerTag)
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.address(&m.Exchange, &m.RoutingKey)
}

// BasicGet asks for one message.
type BasicGet struct {
	Queue string
	NoAck bool
}

func (*BasicGet) ID() MethodID { return IDBasicGet }

func (m *BasicGet) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Queue)
	c.bits(&m.NoAck)
}

// BasicGetOk precedes the message that answers [BasicGet].
type BasicGetOk struct {
	DeliveryTag  uint64
	Redelivered  bool
	Exchange     string
	RoutingKey   string
	MessageCount uint32
}

func (*BasicGetOk) ID() MethodID { return IDBasicGetOk }

func (m *BasicGetOk) walk(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Redelivered)
	c.address(&m.Exchange, &m.RoutingKey)
	c.long(&m.MessageCount)
}

// BasicGetEmpty answers [BasicGet] when no message is ready.
type BasicGetEmpty struct{}

func (*BasicGetEmpty) ID() MethodID  { return IDBasicGetEmpty }
func (*BasicGetEmpty) walk(c *codec) { c.reservedString() }

// BasicAck settles deliveries or confirms publishes.
type BasicAck struct {
	DeliveryTag uint64
	Multiple    bool
}

func (*BasicAck) ID() MethodID { return IDBasicAck }

func (m *BasicAck) walk(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple)
}

// BasicReject refuses one delivery.
type BasicReject struct {
	DeliveryTag uint64
	Requeue     bool
}

func (*BasicReject) ID() MethodID { return IDBasicReject }

func (m *BasicReject) walk(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Requeue)
}

// BasicRecoverAsync is a [BasicRecover] that gets no answer.
type BasicRecoverAsync struct{ Requeue bool }

func (*BasicRecoverAsync) ID() MethodID    { return IDBasicRecoverAsync }
func (m *BasicRecoverAsync) walk(c *codec) { c.bits(&m.Requeue) }

// BasicRecover gives back every unacknowledged delivery.
type BasicRecover struct{ Requeue bool }

func (*BasicRecover) ID() MethodID    { return IDBasicRecover }
func (m *BasicRecover) walk(c *codec) { c.bits(&m.Requeue) }

// BasicRecoverOk answers [BasicRecover].
type BasicRecoverOk struct{}

func (*BasicRecoverOk) ID() MethodID { return IDBasicRecoverOk }
func (*BasicRecoverOk) walk(*codec)  {}

// BasicNack refuses deliveries or publishes.
type BasicNack struct {
	DeliveryTag uint64
	Multiple    bool
	Requeue     bool
}

func (*BasicNack) ID() MethodID { return IDBasicNack }

func (m *BasicNack) walk(c *codec) {
	c.longLong(&m.DeliveryTag)
	c.bits(&m.Multiple, &m.Requeue)
}
