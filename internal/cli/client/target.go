package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/datadir"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/control"
)

// Target says which broker a command is for.
type Target struct {
	Getenv func(string) string

	Data, URL                 string
	CAFile, CertFile, KeyFile string
	SkipVerify                bool
}

// AddFlags declares the flags that fill the target in.
func (t *Target) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&t.Data, "data", "", "data `directory` of a local broker (default $WARREN_DATA, the user's own, or the service's)")
	flags.StringVar(&t.URL, "url", "", "management `URL` of a remote broker, as https://user:password@host:15671 (default $WARREN_URL)")
	flags.StringVar(&t.CAFile, "tls-ca-cert-file", "", "PEM `file` of the authorities to trust (default the system's)")
	flags.StringVar(&t.CertFile, "tls-cert-file", "", "PEM `file` of a client certificate")
	flags.StringVar(&t.KeyFile, "tls-key-file", "", "PEM `file` of that certificate's key")
}

// Remote reports whether the broker is reached by URL. A flag outranks a variable.
func (t *Target) Remote() bool { return t.URL != "" || t.Data == "" && t.Getenv("WARREN_URL") != "" }

// Directory returns the data directory of a local broker.
func (t *Target) Directory() (string, error) { return datadir.Find(t.Data, t.Getenv) }

// Open returns a client, which connects when it is first used.
func (t *Target) Open() (*Client, error) {
	if !t.Remote() {
		return newClient("http://localhost", nil, &http.Transport{DialContext: t.dialLocal}), nil
	}
	u, err := ParseURL(cmp.Or(t.URL, t.Getenv("WARREN_URL")))
	if err != nil {
		return nil, err
	}
	config, err := t.TLSConfig()
	if err != nil {
		return nil, exit.Usage.Errorf("%w", err)
	}
	base := u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/api")
	return newClient(base, u.User, &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment}), nil
}

// ParseURL reads a management URL. Its error never quotes it, since it may hold a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, exit.Usage.Errorf("the URL is not of the form http://user:password@host:15672; percent-encode any of / ? # %% in the password")
	}
	return u, nil
}

// dialLocal looks for the directory each time, so that a command can wait for a broker to appear.
func (t *Target) dialLocal(ctx context.Context, _, _ string) (net.Conn, error) {
	dir, err := t.Directory()
	if err != nil {
		return nil, &Unreachable{err}
	}
	conn, err := control.Dial(ctx, dir)
	if err != nil {
		return nil, &Unreachable{err}
	}
	return conn, nil
}

// TLSConfig returns what the target's files say.
func (t *Target) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.SkipVerify}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate; give a file in PEM form", t.CAFile)
		}
	}
	if t.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(t.CertFile, cmp.Or(t.KeyFile, t.CertFile))
		if err != nil {
			return nil, fmt.Errorf("load the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}
