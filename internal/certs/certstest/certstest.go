// Package certstest makes certificates for tests.
package certstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a certificate with its key.
type Identity struct {
	Certificate *x509.Certificate
	Key         *ecdsa.PrivateKey

	t      testing.TB
	issuer *Identity // nil for a root
}

// NewRoot returns a new authority.
func NewRoot(t testing.TB) *Identity { return issue(t, nil, authority()) }

// Intermediate returns an authority below this one.
func (id *Identity) Intermediate() *Identity { return id.Issue(authority()) }

func authority() x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
}

// Leaf returns a certificate for a client, or for a server on 127.0.0.1.
func (id *Identity) Leaf(commonName string) *Identity {
	return id.Issue(x509.Certificate{Subject: pkix.Name{CommonName: commonName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
}

// Issue signs a certificate, which lasts a day unless the template says otherwise.
func (id *Identity) Issue(template x509.Certificate) *Identity { return issue(id.t, id, template) }

func issue(t testing.TB, issuer *Identity, template x509.Certificate) *Identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	if template.NotBefore = time.Now().Add(-24 * time.Hour); template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	parent, signer := &template, key
	if issuer != nil {
		parent, signer = issuer.Certificate, issuer.Key
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent, key.Public(), signer)
	check(t, err)
	certificate, err := x509.ParseCertificate(der)
	check(t, err)
	return &Identity{certificate, key, t, issuer}
}

// PEM returns the certificate alone.
func (id *Identity) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.Certificate.Raw}))
}

// KeyPEM returns the key.
func (id *Identity) KeyPEM() string {
	der, err := x509.MarshalPKCS8PrivateKey(id.Key)
	check(id.t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// Client returns the settings of a client that trusts this authority, and shows own if that is not nil.
func (id *Identity) Client(own *Identity) *tls.Config {
	c := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	c.RootCAs.AddCert(id.Certificate)
	if own != nil {
		shown := &tls.Certificate{PrivateKey: own.Key}
		for link := own; link.issuer != nil; link = link.issuer {
			shown.Certificate = append(shown.Certificate, link.Certificate.Raw)
		}
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shown, nil }
	}
	return c
}

// File writes text to a new file, and returns its path.
func File(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
