package frontend

import (
	"net"
	"net/netip"

	"github.com/warren/warren/internal/certs"
)

// Whence describes a client that is connected to another node of the cluster.
type Whence struct {
	Node        string
	Local, Peer netip.AddrPort
	TLS         *certs.Summary // which ends there
}

// Tunnel is such a client's connection, by way of that node. It has the client's own addresses, so that logins are judged by them.
type Tunnel struct {
	net.Conn
	Whence
}

// LocalAddr implements net.Conn.
func (t *Tunnel) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(t.Local) }

// RemoteAddr implements net.Conn.
func (t *Tunnel) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(t.Peer) }
