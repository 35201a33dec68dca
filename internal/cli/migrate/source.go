package migrate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
)

const (
	maxPasswordBytes = 4 << 10
	closePatience    = 10 * time.Second
)

// origin is what the command line says of the broker to leave.
type origin struct {
	client.Target
	amqpURL, passwordFile string
}

func (o *origin) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.URL, "from", "", "management `URL` of the RabbitMQ, with an administrator's login (default $WARREN_FROM)")
	flags.StringVar(&o.passwordFile, "from-password-file", "", "`file` that holds that login's password, or - for standard input")
	flags.StringVar(&o.amqpURL, "from-amqp", "", "its AMQP `URL`, as amqps://host:5671 (default the same host, at the port that it reports)")
	flags.StringVar(&o.CAFile, "from-tls-ca-cert-file", "", "PEM `file` of the authorities to trust there (default the system's)")
	flags.StringVar(&o.CertFile, "from-tls-cert-file", "", "PEM `file` of a client certificate for it")
	flags.StringVar(&o.KeyFile, "from-tls-key-file", "", "PEM `file` of that certificate's key")
}

// source is the broker to leave. It holds one AMQP connection at a time.
type source struct {
	api        *client.Client
	management *url.URL
	tls        *tls.Config

	address  *url.URL // of AMQP; nil until it is given or derived
	expected string   // the identity that a derived address must have

	conn  *amqp.Connection
	vhost string // of conn
}

func (o origin) open(stdin io.Reader) (s *source, err error) {
	if o.URL = cmp.Or(o.URL, o.Getenv("WARREN_FROM")); o.URL == "" {
		return nil, exit.Usage.Errorf("name the RabbitMQ with --from http://user:password@host:15672, or in WARREN_FROM")
	}
	s = new(source)
	if s.management, err = client.ParseURL(o.URL); err != nil {
		return nil, err
	}
	if s.management.User == nil {
		return nil, exit.Usage.Errorf("the URL after --from names no user; write it as http://user:password@host:15672")
	}
	if o.passwordFile != "" {
		password, err := readPassword(o.passwordFile, stdin)
		if err != nil {
			return nil, exit.Usage.Errorf("cannot read the password: %w", err)
		}
		s.management.User = url.UserPassword(s.management.User.Username(), password)
		o.URL = s.management.String()
	}
	if o.amqpURL != "" {
		s.address, err = url.Parse(o.amqpURL)
		if err != nil || s.address.Scheme != "amqp" && s.address.Scheme != "amqps" || s.address.Host == "" || strings.Contains(s.address.Path+s.address.RawQuery+s.address.Fragment, "@") {
			return nil, exit.Usage.Errorf("the URL after --from-amqp is not of the form amqp://host:5672 or amqps://host:5671")
		}
	}
	if s.tls, err = o.TLSConfig(); err != nil {
		return nil, exit.Usage.Errorf("%w", err)
	}
	s.api, err = o.Open()
	return s, err
}

// readPassword returns the first line of a file.
func readPassword(name string, r io.Reader) (string, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return "", err
		}
		defer file.Close()
		r = file
	}
	text, err := io.ReadAll(io.LimitReader(r, maxPasswordBytes))
	line, _, _ := strings.Cut(strings.TrimPrefix(string(text), "\ufeff"), "\n")
	if strings.Contains(line, "\x00") {
		return "", errors.New("it is in UTF-16 or is not text; save it in UTF-8")
	}
	return strings.TrimSuffix(line, "\r"), err
}

func (s *source) get(ctx context.Context, path string, result any) error {
	if err := s.api.Get(ctx, path, result); err != nil {
		return fmt.Errorf("cannot read %s of the source: %w", strings.SplitN(path[1:], "?", 2)[0], err)
	}
	return nil
}

// locate finds the AMQP address unless it was given. It never gives up TLS.
func (s *source) locate(ctx context.Context) error {
	if s.address != nil {
		return nil
	}
	var overview struct {
		Cluster   string `json:"cluster_name"`
		Product   string `json:"product_name"`
		Node      string
		Listeners []struct {
			Node, Protocol string
			Port           int
		}
	}
	if err := s.get(ctx, "/overview", &overview); err != nil {
		return err
	}
	scheme, protocol := "amqp", "amqp"
	if s.management.Scheme == "https" {
		scheme, protocol = "amqps", "amqp/ssl"
	}
	for _, l := range overview.Listeners {
		if l.Protocol == protocol && l.Node == overview.Node {
			s.address = &url.URL{Scheme: scheme, Host: net.JoinHostPort(s.management.Hostname(), fmt.Sprint(l.Port))}
			s.expected = identity(overview.Product, overview.Cluster)
			return nil
		}
	}
	return fmt.Errorf("the source has no %s listener; give its AMQP address with --from-amqp", scheme)
}

// identity needs more than the cluster's name, which is among the definitions that Warren copies.
func identity(software, cluster string) string {
	if strings.HasPrefix(software, "Warren") {
		return "Warren '" + cluster + "'"
	}
	return "RabbitMQ '" + cluster + "'"
}

// channel opens one in a vhost.
func (s *source) channel(vhost string) (*amqp.Channel, error) {
	if s.conn == nil || s.vhost != vhost || s.conn.IsClosed() {
		s.hangUp()
		if err := s.dial(vhost); err != nil {
			return nil, err
		}
	}
	return s.conn.Channel()
}

func (s *source) dial(vhost string) error {
	login := cmp.Or(s.address.User, s.management.User)
	password, _ := login.Password()
	conn, err := amqp.DialConfig(s.address.Scheme+"://"+s.address.Host, amqp.Config{
		Vhost: vhost, TLSClientConfig: s.tls.Clone(), Properties: amqp.Table{"connection_name": "warren migrate"},
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: login.Username(), Password: password}},
	})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotAllowed {
		return obstacle{fmt.Errorf("the user may not enter the vhost there (%s); grant it the read permission with rabbitmqctl set_permissions", refusal.Reason)}
	} else if err != nil {
		return fmt.Errorf("cannot connect to the source at %s: %w; give its AMQP address with --from-amqp", s.address.Host, err)
	}
	// Behind a container's port mapping, the port that it reports may be another broker's.
	platform, _ := conn.Properties["platform"].(string)
	cluster, _ := conn.Properties["cluster_name"].(string)
	if found := identity(platform, cluster); s.expected != "" && found != s.expected {
		_ = conn.CloseDeadline(time.Now().Add(closePatience)) // nothing was done on it
		return fmt.Errorf("the broker at %s is %s, not %s; give the source's AMQP address with --from-amqp", s.address.Host, found, s.expected)
	}
	s.conn, s.vhost = conn, vhost
	return nil
}

func (s *source) hangUp() {
	if s.conn != nil {
		_ = s.conn.CloseDeadline(time.Now().Add(closePatience)) // what it still holds is requeued either way
		s.conn = nil
	}
}

func (s *source) close() {
	s.hangUp()
	s.api.Close()
}
