package wire

// ConnectionStart opens the handshake.
type ConnectionStart struct {
	VersionMajor     uint8
	VersionMinor     uint8
	ServerProperties Table
	Mechanisms       string
	Locales          string
}

func (*ConnectionStart) ID() MethodID { return IDConnectionStart }

func (m *ConnectionStart) walk(c *codec) {
	c.octet(&m.VersionMajor)
	c.octet(&m.VersionMinor)
	c.table(&m.ServerProperties)
	c.longString(&m.Mechanisms)
	c.longString(&m.Locales)
}

// ConnectionStartOk picks a SASL mechanism and answers it.
type ConnectionStartOk struct {
	ClientProperties Table
	Mechanism        string
	Response         string
	Locale           string
}

func (*ConnectionStartOk) ID() MethodID { return IDConnectionStartOk }

func (m *ConnectionStartOk) walk(c *codec) {
	c.table(&m.ClientProperties)
	c.shortString(&m.Mechanism)
	c.longString(&m.Response)
	c.shortString(&m.Locale)
}

// ConnectionSecure is a further SASL challenge.
type ConnectionSecure struct{ Challenge string }

func (*ConnectionSecure) ID() MethodID    { return IDConnectionSecure }
func (m *ConnectionSecure) walk(c *codec) { c.longString(&m.Challenge) }

// ConnectionSecureOk answers [ConnectionSecure].
type ConnectionSecureOk struct{ Response string }

func (*ConnectionSecureOk) ID() MethodID    { return IDConnectionSecureOk }
func (m *ConnectionSecureOk) walk(c *codec) { c.longString(&m.Response) }

// ConnectionTune proposes the connection's limits.
type ConnectionTune struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTune) ID() MethodID { return IDConnectionTune }

func (m *ConnectionTune) walk(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionTuneOk fixes the connection's limits.
type ConnectionTuneOk struct {
	ChannelMax uint16
	FrameMax   uint32
	Heartbeat  uint16
}

func (*ConnectionTuneOk) ID() MethodID { return IDConnectionTuneOk }

func (m *ConnectionTuneOk) walk(c *codec) {
	c.short(&m.ChannelMax)
	c.long(&m.FrameMax)
	c.short(&m.Heartbeat)
}

// ConnectionOpen picks a virtual host.
type ConnectionOpen struct{ VirtualHost string }

func (*ConnectionOpen) ID() MethodID { return IDConnectionOpen }

func (m *ConnectionOpen) walk(c *codec) {
	c.shortString(&m.VirtualHost)
	c.reservedString()
	c.bits(nil)
}

// ConnectionOpenOk answers [ConnectionOpen].
type ConnectionOpenOk struct{}

func (*ConnectionOpenOk) ID() MethodID  { return IDConnectionOpenOk }
func (*ConnectionOpenOk) walk(c *codec) { c.reservedString() }

// ConnectionClose ends the connection. Cause is the method that failed, or 0.
type ConnectionClose struct {
	ReplyCode Code
	ReplyText string
	Cause     MethodID
}

func (*ConnectionClose) ID() MethodID { return IDConnectionClose }

func (m *ConnectionClose) walk(c *codec) {
	c.reply(&m.ReplyCode, &m.ReplyText)
	c.methodID(&m.Cause)
}

// ConnectionCloseOk answers [ConnectionClose].
type ConnectionCloseOk struct{}

func (*ConnectionCloseOk) ID() MethodID { return IDConnectionCloseOk }
func (*ConnectionCloseOk) walk(*codec)  {}

// ConnectionBlocked tells a publisher that the broker has stopped reading.
type ConnectionBlocked struct{ Reason string }

func (*ConnectionBlocked) ID() MethodID    { return IDConnectionBlocked }
func (m *ConnectionBlocked) walk(c *codec) { c.shortString(&m.Reason) }

// ConnectionUnblocked ends a [ConnectionBlocked].
type ConnectionUnblocked struct{}

func (*ConnectionUnblocked) ID() MethodID { return IDConnectionUnblocked }
func (*ConnectionUnblocked) walk(*codec)  {}

// ConnectionUpdateSecret renews a credential that expires.
type ConnectionUpdateSecret struct {
	NewSecret string
	Reason    string
}

func (*ConnectionUpdateSecret) ID() MethodID { return IDConnectionUpdateSecret }

func (m *ConnectionUpdateSecret) walk(c *codec) {
	c.longString(&m.NewSecret)
	c.shortString(&m.Reason)
}

// ConnectionUpdateSecretOk answers [ConnectionUpdateSecret].
type ConnectionUpdateSecretOk struct{}

func (*ConnectionUpdateSecretOk) ID() MethodID { return IDConnectionUpdateSecretOk }
func (*ConnectionUpdateSecretOk) walk(*codec)  {}
