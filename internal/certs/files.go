package certs

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"

	"github.com/warren/warren/internal/config"
)

// readBlocks returns the PEM blocks of a file whose type ends in kind. There is at least one.
func readBlocks(setting, path, kind string) ([]*pem.Block, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check the path, and that the broker's user may read it", setting, err)
	}
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil) // joined files have one at each join
	var blocks []*pem.Block
	found := 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if found++; strings.HasSuffix(block.Type, kind) {
			blocks = append(blocks, block)
		}
	}
	switch {
	case found < bytes.Count(text, []byte("-----BEGIN ")): // pem.Decode passes over what it cannot read
		return nil, fmt.Errorf("%s: a PEM block in %s is cut short or damaged; copy the file again", setting, path)
	case len(blocks) == 0:
		return nil, fmt.Errorf("%s: %s has no %s in PEM; convert a DER or PKCS #12 file with openssl", setting, path, strings.ToLower(kind))
	}
	return blocks, nil
}

func readCertificates(setting, path string) ([]*x509.Certificate, error) {
	blocks, err := readBlocks(setting, path, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	certificates := make([]*x509.Certificate, len(blocks))
	for i, block := range blocks {
		if certificates[i], err = x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("%s: certificate %d in %s: %w; replace or remove it", setting, i+1, path, err)
		}
	}
	return certificates, nil
}

// complete adds the intermediate certificates that a chain lacks, since
// RabbitMQ finds them in cacertfile and many installations keep them only there.
func complete(chain, authorities []*x509.Certificate) []*x509.Certificate {
	for {
		i := slices.IndexFunc(authorities, func(a *x509.Certificate) bool {
			isRoot := bytes.Equal(a.RawSubject, a.RawIssuer)
			return !isRoot && !slices.ContainsFunc(chain, a.Equal) && chain[len(chain)-1].CheckSignatureFrom(a) == nil
		})
		if i < 0 {
			return chain
		}
		chain = append(chain, authorities[i])
	}
}

// readIdentity pairs a chain with its private key.
func readIdentity(o *config.TLS, chain []*x509.Certificate) (identity tls.Certificate, err error) {
	setting, path := o.Key+".keyfile", cmp.Or(o.KeyFile, o.CertFile)
	blocks, err := readBlocks(setting, path, "PRIVATE KEY")
	if err != nil {
		return identity, err
	}
	key, err := decrypt(blocks[0], o.Password)
	if err != nil {
		return identity, fmt.Errorf("%s: cannot decrypt %s: %w; check %s.password", setting, path, err, o.Key)
	}
	var text []byte
	for _, c := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	if identity, err = tls.X509KeyPair(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})); err != nil {
		return identity, fmt.Errorf("%s: %w; %s must be the key of the first certificate in %s", setting, err, path, o.CertFile)
	}
	return identity, nil
}

//nolint:staticcheck // the older encryption is weak, but keys that have it must still be read
func decrypt(block *pem.Block, password string) ([]byte, error) {
	older := x509.IsEncryptedPEMBlock(block)
	switch {
	case !older && block.Type != "ENCRYPTED PRIVATE KEY":
		return block.Bytes, nil
	case password == "":
		return nil, errors.New("no password is set")
	case older:
		return x509.DecryptPEMBlock(block, []byte(password))
	}
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}
