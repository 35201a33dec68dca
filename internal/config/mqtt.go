package config

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// MQTT configures the MQTT front end.
type MQTT struct {
	Listeners, TLSListeners []string
	VHost, Exchange         string

	AllowAnonymous bool
	// AnonymousUser is "none", or empty for guest from this machine only.
	AnonymousUser, AnonymousPass string
	LoginByCertificate           bool
	CertifiedID                  CertificateLogin // no From leaves client identifiers free
	DisconnectUnauthorized       bool

	MaxSessionExpirySeconds         uint32 // the largest is for ever
	Prefetch, TopicAliasMaximum     int
	MaxConnectBytes, MaxPacketBytes int
	MaxRetainedBytes                int64
}

// WebMQTT configures MQTT over WebSocket.
type WebMQTT struct {
	Web
	Path           string // with no slash at its end
	AllowedOrigins []string
}

// maxPrefetch leaves packet identifiers to spare.
const maxPrefetch = 16384

var mqttSettings = slices.Concat([]setting{
	{key: "mqtt.listeners.tcp.NAME", preset: "1883", set: addTo(listenAddress, func(c *Config) *[]string { return &c.MQTT.Listeners }),
		help: "An [MQTT](mqtt.md) listener, written as for AMQP."},
	{key: "mqtt.listeners.tcp", set: none(func(c *Config) { c.MQTT.Listeners = nil }), help: "`none` turns every MQTT listener off."},
	{key: "mqtt.listeners.ssl.NAME", set: addTo(listenAddress, func(c *Config) *[]string { return &c.MQTT.TLSListeners }),
		then: func(c *Config) error { return c.TLS.checkIdentity(len(c.MQTT.TLSListeners) > 0) },
		help: "An MQTT listener with the TLS of `ssl_options`, usually `8883`."},
	{key: "mqtt.listeners.ssl", set: none(func(c *Config) { c.MQTT.TLSListeners = nil }), help: "`none` turns every MQTT listener with TLS off."},
	{key: "mqtt.vhost", preset: "/", set: field(shortName, func(c *Config, v string) { c.MQTT.VHost = v }),
		help: "The virtual host of a client whose user name is not `vhost:user`."},
	{key: "mqtt.exchange", preset: "amq.topic", set: field(shortName, func(c *Config, v string) { c.MQTT.Exchange = v }),
		help: "The topic exchange that MQTT clients publish to and subscribe from."},

	{key: "mqtt.allow_anonymous", preset: "true", set: field(boolean, func(c *Config, v bool) { c.MQTT.AllowAnonymous = v }),
		help: "`false` refuses MQTT clients that give no user name."},
	{key: "anonymous_login_user", set: field(shortName, setAnonymousUser),
		help: "The user that such a client is, from anywhere; `none` refuses it. Unless this is set, it is `guest`, from this machine only."},
	{key: "anonymous_login_pass", preset: "guest", set: field(nonEmpty, setAnonymousPass), help: "That user's password."},
	{key: "mqtt.default_user", set: field(shortName, setAnonymousUser), help: "An older name of `anonymous_login_user`."},
	{key: "mqtt.default_pass", set: field(nonEmpty, setAnonymousPass), help: "An older name of `anonymous_login_pass`."},
	{key: "mqtt.ssl_cert_login", preset: "false", set: field(boolean, func(c *Config, v bool) { c.MQTT.LoginByCertificate = v }),
		help: "`true` logs a client with no user name in by its certificate, as `ssl_cert_login_from` says."},
	{key: "mqtt.ssl_cert_client_id_from", set: field(certificatePart, func(c *Config, v string) { c.MQTT.CertifiedID.From = v }),
		help: "The part of a client's certificate that its identifier must equal, named as for `ssl_cert_login_from`."},
	{key: "mqtt.ssl_cert_login_san_type", preset: "dns",
		set:  field(oneOf("dns", "ip", "email", "uri"), func(c *Config, v string) { c.MQTT.CertifiedID.SANType = v }),
		help: "The kind of alternative name for that."},
	{key: "mqtt.ssl_cert_login_san_index", preset: "0", set: field(upTo(math.MaxUint16), func(c *Config, v int) { c.MQTT.CertifiedID.SANIndex = v }),
		help: "Which name of that kind, from 0."},
	{key: "mqtt.disconnect_on_unauthorized", preset: "true", set: field(boolean, func(c *Config, v bool) { c.MQTT.DisconnectUnauthorized = v }),
		help: "`false` keeps a client connected after a publish or subscription that it has no permission for."},

	{key: "mqtt.max_session_expiry_interval_seconds", preset: "86400",
		set:  field(expirySeconds, func(c *Config, v uint32) { c.MQTT.MaxSessionExpirySeconds = v }),
		help: "The longest that a session outlasts its connection, or `infinity`. Sessions before MQTT 5.0 last this long."},
	{key: "mqtt.prefetch", preset: "256", set: field(prefetch, func(c *Config, v int) { c.MQTT.Prefetch = v }),
		help: "Most messages that a client may have unacknowledged, up to 16384. Its Receive Maximum can lower that."},
	{key: "mqtt.topic_alias_maximum", preset: "16", set: field(upTo(math.MaxUint16), func(c *Config, v int) { c.MQTT.TopicAliasMaximum = v }),
		help: "Most topic aliases of a connection, in each direction."},
	{key: "mqtt.max_packet_size_unauthenticated", preset: "64KiB", set: field(messageSize, func(c *Config, v int) { c.MQTT.MaxConnectBytes = v }),
		help: "The largest CONNECT, with its will."},
	{key: "mqtt.max_packet_size_authenticated", preset: "16MiB", set: field(messageSize, func(c *Config, v int) { c.MQTT.MaxPacketBytes = v }),
		help: "The largest packet after that. `max_message_size` applies too."},
	{key: "mqtt.max_retained_size", preset: "64MiB", set: field(size, func(c *Config, v int64) { c.MQTT.MaxRetainedBytes = v }),
		help: "The memory for each virtual host's retained messages. Only Warren has this key."},
},
	webSettings("web_mqtt", "MQTT over WebSocket", "", "15675", "15676", func(c *Config) *Web { return &c.WebMQTT.Web }),
	[]setting{
		{key: "web_mqtt.ws_path", preset: "/ws", set: field(urlPath, func(c *Config, v string) { c.WebMQTT.Path = v }),
			help: "The path of the WebSocket."},
		{key: "web_mqtt.allow_origins.NAME", set: addTo(origin, func(c *Config) *[]string { return &c.WebMQTT.AllowedOrigins }),
			help: "An origin whose pages may use the logins that are kept to this machine, or a certificate; `*` is any. Only Warren has this key."},
	},
)

func setAnonymousUser(c *Config, name string)     { c.MQTT.AnonymousUser = name }
func setAnonymousPass(c *Config, password string) { c.MQTT.AnonymousPass = password }

func certificatePart(text string) (string, error) {
	part, err := oneOf("distinguished_name", "common_name", "subject_alt_name", "subject_alternative_name")(text)
	return strings.Replace(part, "_alt_", "_alternative_", 1), err
}

func expirySeconds(text string) (uint32, error) {
	if text == "infinity" {
		return math.MaxUint32, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("use a whole number of seconds, or infinity")
	}
	return uint32(min(n, math.MaxUint32)), nil
}

// prefetch takes 0, RabbitMQ's no limit, and anything too large as the largest.
func prefetch(text string) (int, error) {
	n, err := upTo(math.MaxUint16)(text)
	if n == 0 {
		n = maxPrefetch
	}
	return min(n, maxPrefetch), err
}
