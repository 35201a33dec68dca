package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/load"
)

// target is a broker to measure.
type target struct {
	load.Broker
	name, product string
}

var namedURL = regexp.MustCompile(`(?s)^([^=:/@]+)=(.*)$`)

func (o *options) targets(urls []string) ([]target, error) {
	if len(urls) == 0 {
		return nil, errors.New("name a broker, as in `warren bench amqp://localhost`")
	}
	targets := make([]target, len(urls))
	for i, url := range urls {
		if err := targets[i].parse(strings.TrimSpace(url), o); err != nil {
			return nil, fmt.Errorf("URL %d: %w", i+1, err)
		}
	}
	return targets, nil
}

func (t *target) parse(url string, o *options) (err error) {
	if parts := namedURL.FindStringSubmatch(url); parts != nil {
		t.name, url = parts[1], parts[2]
	}
	if t.Broker, err = load.ParseURL(url); err != nil {
		return err
	}
	t.name, t.Patience = cmp.Or(t.name, t.String()), o.patience
	if t.URI.Scheme != "amqps" {
		return nil
	}
	// A URL's own files outrank the flags, since brokers side by side may need different ones.
	files := client.Target{CAFile: cmp.Or(t.URI.CACertFile, o.tls.CAFile), CertFile: o.tls.CertFile, KeyFile: o.tls.KeyFile}
	if t.URI.CertFile != "" {
		files.CertFile, files.KeyFile = t.URI.CertFile, t.URI.KeyFile
	}
	if t.TLS, err = files.TLSConfig(); err != nil {
		return withoutLogins(err)
	}
	t.TLS.ServerName = t.URI.ServerName
	return nil
}

// greet logs in once, so that a mistake in the last URL shows before the first is measured.
func (t *target) greet(ctx context.Context) error {
	c, err := t.Dial(ctx)
	if err != nil {
		return err
	}
	property := func(name string) string {
		value, _ := c.Server.Get(name)
		text, _ := value.Text()
		return text
	}
	t.product = strings.TrimSpace(property("product") + " " + property("version"))
	// Warren gives RabbitMQ as its product, because clients choose their behaviour by that.
	if platform, _, _ := strings.Cut(property("platform"), " (go"); strings.HasPrefix(platform, "Warren ") {
		t.product = platform
	}
	return c.Close()
}
