package wire

// ExchangeDeclare creates or checks an exchange.
type ExchangeDeclare struct {
	Exchange   string
	Type       string
	Passive    bool
	Durable    bool
	AutoDelete bool
	Internal   bool
	NoWait     bool
	Arguments  Table
}

func (*ExchangeDeclare) ID() MethodID { return IDExchangeDeclare }

func (m *ExchangeDeclare) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.shortString(&m.Type)
	c.bits(&m.Passive, &m.Durable, &m.AutoDelete, &m.Internal, &m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeDeclareOk answers [ExchangeDeclare].
type ExchangeDeclareOk struct{}

func (*ExchangeDeclareOk) ID() MethodID { return IDExchangeDeclareOk }
func (*ExchangeDeclareOk) walk(*codec)  {}

// ExchangeDelete deletes an exchange.
type ExchangeDelete struct {
	Exchange string
	IfUnused bool
	NoWait   bool
}

func (*ExchangeDelete) ID() MethodID { return IDExchangeDelete }

func (m *ExchangeDelete) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Exchange)
	c.bits(&m.IfUnused, &m.NoWait)
}

// ExchangeDeleteOk answers [ExchangeDelete].
type ExchangeDeleteOk struct{}

func (*ExchangeDeleteOk) ID() MethodID { return IDExchangeDeleteOk }
func (*ExchangeDeleteOk) walk(*codec)  {}

// ExchangeBind routes from one exchange to another.
type ExchangeBind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeBind) ID() MethodID { return IDExchangeBind }

func (m *ExchangeBind) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeBindOk answers [ExchangeBind].
type ExchangeBindOk struct{}

func (*ExchangeBindOk) ID() MethodID { return IDExchangeBindOk }
func (*ExchangeBindOk) walk(*codec)  {}

// ExchangeUnbind undoes an [ExchangeBind].
type ExchangeUnbind struct {
	Destination string
	Source      string
	RoutingKey  string
	NoWait      bool
	Arguments   Table
}

func (*ExchangeUnbind) ID() MethodID { return IDExchangeUnbind }

func (m *ExchangeUnbind) walk(c *codec) {
	c.reservedShort()
	c.shortString(&m.Destination)
	c.shortString(&m.Source)
	c.shortString(&m.RoutingKey)
	c.bits(&m.NoWait)
	c.table(&m.Arguments)
}

// ExchangeUnbindOk answers [ExchangeUnbind].
type ExchangeUnbindOk struct{}

func (*ExchangeUnbindOk) ID() MethodID { return IDExchangeUnbindOk }
func (*ExchangeUnbindOk) walk(*codec)  {}
