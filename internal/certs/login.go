package certs

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"strings"

	"github.com/warren/warren/internal/config"
)

// Verified reports whether a connection's client showed a certificate from a trusted authority.
func Verified(state *tls.ConnectionState) bool { return state != nil && len(state.VerifiedChains) > 0 }

// UserName returns the user that a client's verified certificate stands for.
func UserName(state *tls.ConnectionState, login config.CertificateLogin) (string, error) {
	if !Verified(state) {
		return "", errors.New("the client has shown no verified certificate; it needs one, and ssl_options.verify = verify_peer")
	}
	leaf := state.PeerCertificates[0]
	var subject pkix.RDNSequence // leaf.Subject has lost the order of the parts
	if _, err := asn1.Unmarshal(leaf.RawSubject, &subject); err != nil {
		return "", fmt.Errorf("read the certificate's subject: %w", err)
	}
	var name string
	switch login.From {
	case "distinguished_name":
		name = distinguishedName(subject)
	case "common_name":
		name = commonNames(leaf.Subject)
	default:
		if names := alternativeNames(leaf, login.SANType); login.SANIndex < len(names) {
			name = names[login.SANIndex]
		}
	}
	if name == "" {
		return "", fmt.Errorf("the certificate of %q lacks the %s that ssl_cert_login_from asks for", distinguishedName(subject), login.From)
	}
	return name, nil
}

// distinguishedName writes a name by RFC 4514, with RabbitMQ's words for the attributes.
func distinguishedName(subject pkix.RDNSequence) string {
	words := map[string]string{
		"2.5.4.4": "SN", "2.5.4.12": "TITLE", "2.5.4.42": "GIVENNAME", "2.5.4.43": "INITIALS", "2.5.4.44": "GENERATIONQUALIFIER",
		"2.5.4.46": "DNQUALIFIER", "2.5.4.65": "PSEUDONYM", "0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
		"1.2.840.113549.1.9.1": "EMAILADDRESS", "2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.5": "SERIALNUMBER",
		"2.5.4.10": "O", "2.5.4.11": "OU",
	}
	parts := make([]string, len(subject))
	for i, part := range subject {
		var attributes []string
		for _, a := range part {
			word, known := words[a.Type.String()]
			if !known {
				word = a.Type.String()
			}
			// The library escapes the value, but only under a word that it knows.
			escaped := strings.TrimPrefix(pkix.Name{CommonName: fmt.Sprint(a.Value)}.String(), "CN=")
			attributes = append(attributes, word+"="+escaped)
		}
		parts[len(parts)-1-i] = strings.Join(attributes, "+")
	}
	return strings.Join(parts, ",")
}

func commonNames(subject pkix.Name) string {
	var names []string
	for _, a := range subject.Names {
		if a.Type.Equal(asn1.ObjectIdentifier{2, 5, 4, 3}) {
			names = append(names, fmt.Sprint(a.Value))
		}
	}
	return strings.Join(names, ",")
}

func alternativeNames(c *x509.Certificate, kind string) []string {
	switch kind {
	case "email":
		return c.EmailAddresses
	case "ip":
		return texts(c.IPAddresses)
	case "uri":
		return texts(c.URIs)
	}
	return c.DNSNames
}

func texts[T fmt.Stringer](values []T) (all []string) {
	for _, v := range values {
		all = append(all, v.String())
	}
	return all
}
