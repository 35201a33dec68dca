// Package sockettest connects tests in memory, so that they can run on a fake clock.
package sockettest

import (
	"net"
	"sync"
)

// Listener accepts the connections that are sent to Conns.
type Listener struct {
	Conns   chan net.Conn
	closing sync.Once
}

// NewListener returns an open listener.
func NewListener() *Listener { return &Listener{Conns: make(chan net.Conn)} }

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	if conn, ok := <-l.Conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.closing.Do(func() { close(l.Conns) })
	return nil
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return &net.TCPAddr{} }
