package packet

// Connect is a CONNECT.
type Connect struct {
	Version              Version // 0 if the client does not speak MQTT at all
	CleanStart           bool
	KeepAliveSeconds     uint16
	Properties           Properties
	ClientID             []byte
	HasWill              bool
	Will                 Publish
	HasUser, HasPassword bool
	User, Password       []byte
}

// Parse fills c. Version is set even with an error, to say how to answer.
func (c *Connect) Parse(body []byte) error {
	r := reader{rest: body}
	name, level := string(r.data()), Version(r.uint8())
	switch {
	case r.err != nil || name != "MQTT" && name != "MQIsdp":
		return Errorf(Malformed, "the protocol name is %.20q", name)
	case name == "MQIsdp" && level != V31 || name == "MQTT" && level != V311 && level != V5:
		c.Version = V311
		return Errorf(UnsupportedVersion, "there is no %s of level %d; use MQTT 3.1, 3.1.1 or 5.0", name, level)
	}
	flags := r.uint8()
	has := func(bit int) bool { return flags&(1<<bit) != 0 }
	*c = Connect{
		Version: level, CleanStart: has(1), HasWill: has(2), Will: Publish{QoS: flags >> 3 & 3, Retain: has(5)},
		HasPassword: has(6), HasUser: has(7), KeepAliveSeconds: r.uint16(),
	}
	if has(0) || c.Will.QoS > 2 || !c.HasWill && (c.Will.QoS > 0 || c.Will.Retain) || level != V5 && c.HasPassword && !c.HasUser {
		r.fail(Malformed, "the connect flags %08b are not a valid combination", flags)
	}
	c.Properties, c.ClientID = r.properties(level, TypeConnect), r.text()
	if c.HasWill {
		c.Will.Properties, c.Will.Topic, c.Will.Payload = r.properties(level, Will), r.text(), r.data()
		if !IsTopic(c.Will.Topic) {
			r.fail(BadTopic, "the will's topic is empty or has a wildcard")
		}
	}
	if c.HasUser {
		c.User = r.text()
	}
	if c.HasPassword {
		c.Password = r.data()
	}
	_, hasMethod := c.Properties.Get(AuthMethod)
	if _, hasData := c.Properties.Get(AuthData); hasData && !hasMethod {
		r.fail(ProtocolError, "there is authentication data but no method")
	}
	return r.end()
}

// AppendConnack appends a CONNACK, or nothing if the version has no code for the reason.
func AppendConnack(b []byte, v Version, sessionPresent bool, reason Reason, p Properties) []byte {
	var flags byte
	if sessionPresent && v != V31 {
		flags = 1
	}
	if v == V5 {
		return p.appendTo(append(AppendHeader(b, TypeConnack.Header(), 2+p.size()), flags, byte(reason)))
	}
	var code byte
	switch reason {
	case Success:
	case UnsupportedVersion:
		code = 1
	case BadClientID:
		code = 2
	case Unavailable, QuotaExceeded, ImplementationError:
		code = 3
	case BadCredentials:
		code = 4
	case NotAuthorized:
		code = 5
	default:
		return b
	}
	return append(AppendHeader(b, TypeConnack.Header(), 2), flags, code)
}

// outcome reads the reason and the properties that end a packet, if they are there.
func (r *reader) outcome(v Version, in Type) (reason Reason, p Properties) {
	if v == V5 && len(r.rest) > 0 {
		if reason = Reason(r.uint8()); len(r.rest) > 0 {
			p = r.properties(v, in)
		}
	}
	return reason, p
}

// ParseDisconnect parses a DISCONNECT.
func ParseDisconnect(body []byte, v Version) (Reason, Properties, error) {
	r := reader{rest: body}
	reason, p := r.outcome(v, TypeDisconnect)
	return reason, p, r.end()
}

// AppendDisconnect appends a DISCONNECT, or nothing before 5.0, when servers sent none.
func AppendDisconnect(b []byte, v Version, reason Reason, p Properties) []byte {
	if v != V5 {
		return b
	}
	return p.appendTo(append(AppendHeader(b, TypeDisconnect.Header(), 1+p.size()), byte(reason)))
}
