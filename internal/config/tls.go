package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// TLS is one group of TLS options. Its files have not been read.
type TLS struct {
	Key                       string // that its options are below, such as "ssl_options"
	CertFile, KeyFile, CAFile string
	Password                  string // of the key

	VerifyPeer    bool
	RequirePeer   bool // counts only with VerifyPeer
	Depth         int  // most intermediate certificates in a client's chain
	ReuseSessions bool

	Versions []uint16 // never empty
	Ciphers  []uint16 // nil: Go's choice
}

// tlsSettings returns the options below a key. Each kind of listener has its own.
func tlsSettings(key string, of func(*Config) *TLS) []setting {
	rows := []setting{
		{key: "certfile", set: field(nonEmpty, func(c *Config, v string) { of(c).CertFile = v }),
			help: "The server's certificate in PEM, followed by any intermediate ones."},
		{key: "keyfile", set: field(nonEmpty, func(c *Config, v string) { of(c).KeyFile = v }),
			help: "Its private key in PEM, unless that is in `certfile`."},
		{key: "password", set: field(nonEmpty, func(c *Config, v string) { of(c).Password = v }),
			help: "The password of an encrypted key."},
		{key: "cacertfile", set: field(nonEmpty, func(c *Config, v string) { of(c).CAFile = v }),
			help: "The authorities that clients' certificates must come from, and any that complete the server's chain."},
		{key: "verify", preset: "verify_none",
			set:  field(oneOf("verify_none", "verify_peer"), func(c *Config, v string) { of(c).Key, of(c).VerifyPeer = key, v == "verify_peer" }),
			then: func(c *Config) error { return of(c).checkAuthorities() },
			help: "`verify_peer` asks clients for a certificate, and checks it."},
		{key: "fail_if_no_peer_cert", preset: "true", set: field(boolean, func(c *Config, v bool) { of(c).RequirePeer = v }),
			then: func(c *Config) error { return of(c).checkRequirement() },
			help: "With `verify_peer`, `false` also lets in clients that have no certificate."},
		{key: "depth", preset: "10", set: field(upTo(math.MaxUint8), func(c *Config, v int) { of(c).Depth = v }),
			help: "Most intermediate certificates between a client's and one in `cacertfile`."},
		{key: "versions.NAME", preset: "tlsv1.3 tlsv1.2", set: func(c *Config, _, text string) error { return of(c).addVersions(text) },
			help: "A version to accept: `tlsv1.3`, `tlsv1.2`, `tlsv1.1` or `tlsv1`."},
		{key: "ciphers.NAME", set: addTo(cipherSuite, func(c *Config) *[]uint16 { return &of(c).Ciphers }),
			then: func(c *Config) error { return of(c).fitVersionsToCiphers() },
			help: "A cipher suite to accept, by its OpenSSL or IANA name."},
		{key: "reuse_sessions", preset: "true", set: field(boolean, func(c *Config, v bool) { of(c).ReuseSessions = v }),
			help: "Whether clients may resume a session."},
	}
	for i := range rows {
		if key != "ssl_options" {
			rows[i].help = "Like `ssl_options." + rows[i].key + "`."
		}
		rows[i].key = key + "." + rows[i].key
	}
	return rows
}

func (t *TLS) checkIdentity(used bool) error {
	if used && t.CertFile == "" {
		return fmt.Errorf("a TLS listener needs a certificate; set %[1]s.certfile and %[1]s.keyfile", t.Key)
	}
	return nil
}

func (t *TLS) checkAuthorities() error {
	if t.VerifyPeer && t.CAFile == "" {
		return fmt.Errorf("there is nothing to verify clients against; set %s.cacertfile", t.Key)
	}
	return nil
}

func (t *TLS) checkRequirement() error {
	if t.RequirePeer && !t.VerifyPeer {
		return fmt.Errorf("clients are not asked for a certificate; set %s.verify = verify_peer, or make this false", t.Key)
	}
	return nil
}

func (t *TLS) addVersions(text string) error {
	names := []string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}
	for word := range strings.SplitSeq(text, " ") {
		name, err := oneOf(names...)(word)
		if err != nil {
			return err
		}
		t.Versions = append(t.Versions, tls.VersionTLS10+uint16(slices.Index(names, name)))
	}
	return nil
}

func cipherSuite(text string) (uint16, error) {
	// This spells the IANA names of Go's suites as OpenSSL does.
	openSSL := strings.NewReplacer("TLS_", "", "_WITH_", "-", "AES_", "AES", "_CBC", "", "POLY1305_SHA256", "POLY1305", "_", "-")
	for _, suite := range tls.CipherSuites() {
		if strings.EqualFold(text, suite.Name) || strings.EqualFold(text, openSSL.Replace(suite.Name)) {
			return suite.ID, nil
		}
	}
	return 0, caution("Warren does not offer this cipher suite")
}

// fitVersionsToCiphers drops the versions that no listed suite is for. It must,
// because Go offers all its TLS 1.3 suites whenever it offers that version.
func (t *TLS) fitVersionsToCiphers() error {
	usable := map[uint16]bool{}
	var unlisted []string
	for _, suite := range tls.CipherSuites() {
		for _, version := range suite.SupportedVersions {
			if slices.Contains(t.Ciphers, suite.ID) {
				usable[version] = true
			} else if version == tls.VersionTLS13 {
				unlisted = append(unlisted, suite.Name)
			}
		}
	}
	t.Versions = slices.DeleteFunc(t.Versions, func(version uint16) bool { return !usable[version] })
	switch {
	case len(t.Versions) == 0:
		return errors.New("none of the listed suites is one that Warren offers for the listed versions; add one, or remove the list")
	case slices.Contains(t.Versions, tls.VersionTLS13) && len(unlisted) > 0:
		return fmt.Errorf("the suites of TLS 1.3 cannot be turned off singly; list %s too, or none of them", strings.Join(unlisted, " and "))
	}
	return nil
}
