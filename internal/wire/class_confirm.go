package wire

// ConfirmSelect turns on publisher confirms.
type ConfirmSelect struct{ NoWait bool }

func (*ConfirmSelect) ID() MethodID    { return IDConfirmSelect }
func (m *ConfirmSelect) walk(c *codec) { c.bits(&m.NoWait) }

// ConfirmSelectOk answers [ConfirmSelect].
type ConfirmSelectOk struct{}

func (*ConfirmSelectOk) ID() MethodID { return IDConfirmSelectOk }
func (*ConfirmSelectOk) walk(*codec)  {}
