package wire

// ChannelOpen opens the channel that carries it.
type ChannelOpen struct{}

func (*ChannelOpen) ID() MethodID  { return IDChannelOpen }
func (*ChannelOpen) walk(c *codec) { c.reservedString() }

// ChannelOpenOk answers [ChannelOpen].
type ChannelOpenOk struct{}

func (*ChannelOpenOk) ID() MethodID  { return IDChannelOpenOk }
func (*ChannelOpenOk) walk(c *codec) { c.reservedLongString() }

// ChannelFlow pauses or resumes content.
type ChannelFlow struct{ Active bool }

func (*ChannelFlow) ID() MethodID    { return IDChannelFlow }
func (m *ChannelFlow) walk(c *codec) { c.bits(&m.Active) }

// ChannelFlowOk answers [ChannelFlow].
type ChannelFlowOk struct{ Active bool }

func (*ChannelFlowOk) ID() MethodID    { return IDChannelFlowOk }
func (m *ChannelFlowOk) walk(c *codec) { c.bits(&m.Active) }

// ChannelClose ends the channel. Cause is the method that failed, or 0.
type ChannelClose struct {
	ReplyCode Code
	ReplyText string
	Cause     MethodID
}

func (*ChannelClose) ID() MethodID { return IDChannelClose }

func (m *ChannelClose) walk(c *codec) {
	c.reply(&m.ReplyCode, &m.ReplyText)
	c.methodID(&m.Cause)
}

// ChannelCloseOk answers [ChannelClose].
type ChannelCloseOk struct{}

func (*ChannelCloseOk) ID() MethodID { return IDChannelCloseOk }
func (*ChannelCloseOk) walk(*codec)  {}
