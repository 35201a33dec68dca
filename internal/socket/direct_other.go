//go:build !unix

package socket

// direct has no shortcuts on this system.
type direct struct{}

func (*direct) attach(*Conn) {}

func (*direct) read(c *Conn) (int, error) {
	c.idle()
	return c.Read(c.room())
}

func (*direct) tryWrite([]byte) int { return 0 }
