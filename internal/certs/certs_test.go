package certs_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"

	"github.com/warren/warren/internal/certs"
	"github.com/warren/warren/internal/certs/certstest"
	"github.com/warren/warren/internal/config"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	root := certstest.NewRoot(t)
	leaf := root.Leaf("server")
	cert, key := leaf.PEM(), leaf.KeyPEM()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

	der, err := pkcs8.MarshalPrivateKey(leaf.Key, []byte("hunter2"), nil)
	if err != nil {
		t.Fatal(err)
	}
	encrypted := string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}))
	der, _ = x509.MarshalECPrivateKey(leaf.Key)
	block, _ := x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", der, []byte("hunter2"), x509.PEMCipherAES256) //nolint:staticcheck // as old keys are
	older := string(pem.EncodeToMemory(block))

	for name, test := range map[string]struct{ cert, key, password, want string }{
		"from Windows":       {windows(cert) + windows(root.PEM()), windows(key), "", "<nil>"},
		"with a description": {"Bag Attributes\n    friendlyName: mq\n" + cert, key, "", "<nil>"},
		"in one file":        {key + cert, "", "", "<nil>"},
		"encrypted":          {cert, encrypted, "hunter2", "<nil>"},
		"encrypted of old":   {cert, older, "hunter2", "<nil>"},
		"no password":        {cert, encrypted, "", "no password is set; check ssl_options.password"},
		"wrong password":     {cert, encrypted, "hunter22", "check ssl_options.password"},
		"another's key":      {cert, root.KeyPEM(), "", "must be the key of the first certificate"},
		"swapped":            {key, cert, "", "has no certificate in PEM"},
		"DER":                {string(leaf.Certificate.Raw), key, "", "convert a DER"},
		"cut short":          {cert + root.PEM()[:100], key, "", "cut short"},
	} {
		o := config.Default().TLS
		o.CertFile, o.Password = certstest.File(t, test.cert), test.password
		if test.key != "" {
			o.KeyFile = certstest.File(t, test.key)
		}
		_, err := certs.Load(o)
		if got := fmt.Sprint(err); !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestUserName(t *testing.T) {
	attribute := func(value string, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier(oid), Value: value}
	}
	spiffe, _ := url.Parse("spiffe://example.com/app")
	leaf := certstest.NewRoot(t).Issue(x509.Certificate{
		Subject: pkix.Name{ExtraNames: []pkix.AttributeTypeAndValue{
			attribute("app", 2, 5, 4, 3), attribute("Acme, Inc.", 2, 5, 4, 10), attribute("com", 0, 9, 2342, 19200300, 100, 1, 25),
			attribute("a@example.com", 1, 2, 840, 113549, 1, 9, 1), attribute("42", 2, 5, 4, 5), attribute("High St", 2, 5, 4, 9),
		}},
		DNSNames: []string{"a.example.com", "b.example.com"}, URIs: []*url.URL{spiffe}, IPAddresses: []net.IP{net.IPv4(192, 0, 2, 1)},
	}).Certificate
	state := &tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}}
	if name, err := certs.UserName(state, config.Default().CertificateLogin); err == nil {
		t.Errorf("a certificate that nobody vouches for logs in as %q", name)
	}

	state.VerifiedChains = [][]*x509.Certificate{{leaf}}
	const san = "subject_alternative_name"
	for login, want := range map[config.CertificateLogin]string{
		{From: "distinguished_name"}:             `2.5.4.9=High St,SERIALNUMBER=42,EMAILADDRESS=a@example.com,DC=com,O=Acme\, Inc.,CN=app`,
		{From: "common_name"}:                    "app",
		{From: san, SANType: "dns", SANIndex: 1}: "b.example.com",
		{From: san, SANType: "dns", SANIndex: 2}: "",
		{From: san, SANType: "uri"}:              "spiffe://example.com/app",
		{From: san, SANType: "ip"}:               "192.0.2.1",
		{From: san, SANType: "email"}:            "",
	} {
		if got, err := certs.UserName(state, login); got != want || (err != nil) != (want == "") {
			t.Errorf("%+v gives %q, %v; want %q", login, got, err, want)
		}
	}
}
