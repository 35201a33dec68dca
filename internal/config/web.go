package config

import (
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Web is where an HTTP server listens.
type Web struct {
	Key           string // that its settings are below, such as "management"
	Plain, Secure Endpoint
	TLS           TLS
}

// Endpoint is one listener of an HTTP server.
type Endpoint struct {
	Host, Port string // an empty Host is every interface
	On         bool
	Asked      bool // the file names it
}

// Address returns the address as net.Listen takes it.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, e.Port) }

// Management configures the management API.
type Management struct {
	Web
	PathPrefix                   string // empty, or with a slash only at its start
	AllowedOrigins, AllowedHosts []string
	MaxBodyBytes                 int64
	Headers                      []Header // for every response
}

// Header is a header of an HTTP response.
type Header struct{ Name, Value string }

// Prometheus configures the metrics.
type Prometheus struct {
	Web
	Path         string
	PerObject    bool
	Authenticate bool
}

var managementSettings = slices.Concat(
	[]setting{
		{key: "management.listener.port", set: field(listenPort, func(c *Config, v string) { c.Management.Plain.Port = v }), then: askForManagement,
			help: "An older name of `management.tcp.port`."},
		{key: "management.listener.ip", set: field(listenHost, func(c *Config, v string) { c.Management.Plain.Host = v }), then: askForManagement,
			help: "An older name of `management.tcp.ip`."},
	},
	webSettings("management", "the management API", "", "15672", "15671", func(c *Config) *Web { return &c.Management.Web }),
	[]setting{
		{key: "management.path_prefix", set: field(urlPath, func(c *Config, v string) { c.Management.PathPrefix = v }),
			help: "A path to serve below, such as `/rabbitmq`."},
		{key: "management.cors.allow_origins.NAME", set: addTo(origin, func(c *Config) *[]string { return &c.Management.AllowedOrigins }),
			help: "An origin whose pages may call the API, such as `https://ops.example.com`; `*` is any."},
		{key: "management.cors.allow_origins", set: none(func(c *Config) { c.Management.AllowedOrigins = nil }),
			help: "`none` allows no other origin."},
		{key: "management.allowed_hosts.NAME", set: addTo(nonEmpty, func(c *Config) *[]string { return &c.Management.AllowedHosts }),
			help: "A host name with a dot in it under which a loopback user may log in; `*` is any. Only Warren has this key."},
		{key: "management.http.max_body_size", preset: "20MB", set: field(size, func(c *Config, v int64) { c.Management.MaxBodyBytes = v }),
			help: "The largest request body."},
		headerSetting("management.hsts.policy", "Strict-Transport-Security"),
		headerSetting("management.csp.policy", "Content-Security-Policy"),
		headerSetting("management.headers.frame_options", "X-Frame-Options"),
		headerSetting("management.headers.content_type_options", "X-Content-Type-Options"),
		headerSetting("management.headers.xss_protection", "X-XSS-Protection"),
	},
)

func askForManagement(c *Config) error {
	c.Management.Plain.Asked = true
	return nil
}

var prometheusSettings = slices.Concat(
	webSettings("prometheus", "the [metrics](metrics.md)", "127.0.0.1", "15692", "15691", func(c *Config) *Web { return &c.Prometheus.Web }),
	[]setting{
		{key: "prometheus.path", preset: "/metrics", set: field(urlPath, func(c *Config, v string) { c.Prometheus.Path = v }),
			help: "The path of the metrics."},
		{key: "prometheus.return_per_object_metrics", preset: "false", set: field(boolean, func(c *Config, v bool) { c.Prometheus.PerObject = v }),
			help: "`true` gives that path a series for each queue, exchange, connection and channel."},
		{key: "prometheus.authentication.enabled", preset: "false", set: field(boolean, func(c *Config, v bool) { c.Prometheus.Authenticate = v }),
			help: "`true` asks for the password of a user tagged `monitoring` or `administrator`."},
	},
)

// webSettings returns the keys of an HTTP server's two listeners.
func webSettings(key, what, host, plainPort, securePort string, of func(*Config) *Web) []setting {
	askForPlain := func(c *Config) error {
		of(c).Plain.Asked = true
		return nil
	}
	askForSecure := func(c *Config) error {
		w := of(c)
		w.Secure.Asked, w.Secure.On, w.Plain.On = true, true, w.Plain.On && w.Plain.Asked
		return w.TLS.checkIdentity(true)
	}
	ipHelp := "Its IP address; every interface unless set."
	if host != "" {
		ipHelp = "Its IP address; `0.0.0.0` or `::` is every interface."
	}
	rows := []setting{
		{key: key + ".tcp.port", preset: plainPort, then: askForPlain,
			set:  field(listenPort, func(c *Config, v string) { of(c).Key, of(c).Plain.Port, of(c).Plain.On = key, v, true }),
			help: "The HTTP port of " + what + ". With HTTPS, it is open only if the file names it."},
		{key: key + ".tcp.ip", preset: host, set: field(listenHost, func(c *Config, v string) { of(c).Plain.Host = v }), then: askForPlain, help: ipHelp},
		{key: key + ".tcp.listener", set: none(func(c *Config) { of(c).Plain.On = false }), help: "`none` closes it."},
		{key: key + ".ssl.port", preset: securePort, set: field(listenPort, func(c *Config, v string) { of(c).Secure.Port = v }), then: askForSecure,
			help: "The HTTPS port, which is open if `" + key + ".ssl.certfile` is set."},
		{key: key + ".ssl.ip", preset: host, set: field(listenHost, func(c *Config, v string) { of(c).Secure.Host = v }), then: askForSecure, help: ipHelp},
	}
	// Any TLS option asks for HTTPS, so that none is ignored for want of a port.
	for _, row := range tlsSettings(key+".ssl", func(c *Config) *TLS { return &of(c).TLS }) {
		own := row.then
		row.then = askForSecure
		if own != nil {
			row.then = func(c *Config) error { return errors.Join(askForSecure(c), own(c)) }
		}
		rows = append(rows, row)
	}
	return rows
}

func headerSetting(key, name string) setting {
	return setting{key: key, help: "The `" + name + "` header of its responses.",
		set: field(nonEmpty, func(c *Config, v string) { c.Management.Headers = append(c.Management.Headers, Header{name, v}) })}
}

// urlPath gives a path one slash at its start and none at its end.
func urlPath(text string) (string, error) {
	path := strings.TrimRight("/"+strings.TrimLeft(text, "/"), "/")
	if !regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`).MatchString(path) {
		return "", errors.New("use a path of letters, digits and the marks - . _ ~, such as /rabbitmq")
	}
	return path, nil
}

func origin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSuffix(text, "/")))
	if err != nil || u.Scheme == "" || u.Host == "" || u.Path != "" {
		return "", errors.New("use a scheme and a host with no path, such as https://ops.example.com, or *")
	}
	return u.String(), nil
}
