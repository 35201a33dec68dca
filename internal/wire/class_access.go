package wire

// AccessRequest is left over from AMQP 0-8; old clients still send it.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

func (*AccessRequest) ID() MethodID { return IDAccessRequest }

func (m *AccessRequest) walk(c *codec) {
	c.shortString(&m.Realm)
	c.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOk answers [AccessRequest].
type AccessRequestOk struct{ Ticket uint16 }

func (*AccessRequestOk) ID() MethodID    { return IDAccessRequestOk }
func (m *AccessRequestOk) walk(c *codec) { c.short(&m.Ticket) }
