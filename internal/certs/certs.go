// Package certs is the server's side of TLS: its certificates, which can be
// replaced while it runs, and what it makes of a client's. A set of files takes
// effect whole or not at all.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/warren/warren/internal/config"
)

// Server secures connections by one group of options. Any goroutine may use it.
type Server struct {
	options config.TLS
	current atomic.Pointer[loaded]
}

type loaded struct {
	config *tls.Config
	expiry time.Time
}

// Load reads the files that the options name.
func Load(o config.TLS) (*Server, error) {
	s := &Server{options: o}
	if err := s.Reload(); err != nil {
		return nil, err
	}
	return s, nil
}

// Reload reads the files again, for the connections to come. If it fails, the old ones stay in use.
func (s *Server) Reload() error {
	o := &s.options
	var authorities []*x509.Certificate
	chain, err := readCertificates(o.Key+".certfile", o.CertFile)
	if err == nil && o.CAFile != "" {
		authorities, err = readCertificates(o.Key+".cacertfile", o.CAFile)
	}
	if err != nil {
		return err
	}
	chain = complete(chain, authorities)
	identity, err := readIdentity(o, chain)
	if err != nil {
		return err
	}
	expiry := slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if now := time.Now(); s.current.Load() != nil && expiry.Before(now) && s.Expiry().After(now) {
		return fmt.Errorf("%s.certfile: the certificate in %s expired on %s; renew it", o.Key, o.CertFile, expiry.Format(time.DateOnly))
	}
	// A new Config has new ticket keys, so no session outlives the authorities that vouched for it.
	c := &tls.Config{
		Certificates: []tls.Certificate{identity},
		MinVersion:   slices.Min(o.Versions), MaxVersion: slices.Max(o.Versions), CipherSuites: o.Ciphers,
		SessionTicketsDisabled: !o.ReuseSessions, VerifyConnection: s.verify,
	}
	if o.VerifyPeer {
		c.ClientAuth, c.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
		if o.RequirePeer {
			c.ClientAuth = tls.RequireAndVerifyClientCert
		}
		for _, authority := range authorities {
			c.ClientCAs.AddCert(authority)
		}
	}
	s.current.Store(&loaded{c, expiry})
	return nil
}

// verify checks what a tls.Config cannot express.
func (s *Server) verify(state tls.ConnectionState) error {
	o := &s.options
	if !slices.Contains(o.Versions, state.Version) {
		return fmt.Errorf("%s is not among %s.versions", tls.VersionName(state.Version), o.Key)
	}
	shortEnough := func(chain []*x509.Certificate) bool { return len(chain)-2 <= o.Depth }
	if len(state.VerifiedChains) > 0 && !slices.ContainsFunc(state.VerifiedChains, shortEnough) {
		return fmt.Errorf("the client's chain has more than %d intermediate certificates; raise %s.depth", o.Depth, o.Key)
	}
	return nil
}

// Secure returns the server's side of a TLS connection. The handshake is still to be made.
func (s *Server) Secure(conn net.Conn) *tls.Conn { return tls.Server(conn, s.current.Load().config) }

// Expiry returns when the first certificate of the server's chain expires.
func (s *Server) Expiry() time.Time { return s.current.Load().expiry }
