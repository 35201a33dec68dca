package certs

import (
	"crypto/tls"
	"crypto/x509"
)

// Summary is what one node tells another of a client's TLS connection.
type Summary struct {
	Version, CipherSuite uint16
	ServerName           string
	Certificate          []byte // the client's own, if it has shown one
	Verified             bool
}

// Summarise returns nil for nil.
func Summarise(state *tls.ConnectionState) *Summary {
	if state == nil {
		return nil
	}
	s := &Summary{Version: state.Version, CipherSuite: state.CipherSuite, ServerName: state.ServerName, Verified: Verified(state)}
	if len(state.PeerCertificates) > 0 {
		s.Certificate = state.PeerCertificates[0].Raw
	}
	return s
}

// State is the inverse of Summarise.
func (s *Summary) State() *tls.ConnectionState {
	if s == nil {
		return nil
	}
	state := &tls.ConnectionState{Version: s.Version, CipherSuite: s.CipherSuite, ServerName: s.ServerName, HandshakeComplete: true}
	if certificate, err := x509.ParseCertificate(s.Certificate); err == nil {
		if state.PeerCertificates = []*x509.Certificate{certificate}; s.Verified {
			state.VerifiedChains = [][]*x509.Certificate{state.PeerCertificates}
		}
	}
	return state
}
