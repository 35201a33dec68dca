package config

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"
)

type env map[string]string

func (e env) get(name string) string { return e[name] }

func parse(text string, e env) (Config, []string, error) {
	return Parse("r.conf", []byte(text), e.get)
}

func TestDefault(t *testing.T) {
	got := Default()
	secure := func(key string) TLS {
		return TLS{Key: key, RequirePeer: true, Depth: 10, ReuseSessions: true, Versions: []uint16{tls.VersionTLS13, tls.VersionTLS12}}
	}
	want := Config{
		Listeners: []string{":5672"}, TLS: secure("ssl_options"), Socket: Socket{NoDelay: true, KeepAlive: true},
		Management: Management{MaxBodyBytes: 20e6,
			Web: Web{"management", Endpoint{Port: "15672", On: true}, Endpoint{Port: "15671"}, secure("management.ssl")}},
		Prometheus: Prometheus{Path: "/metrics",
			Web: Web{"prometheus", Endpoint{Host: "127.0.0.1", Port: "15692", On: true}, Endpoint{Host: "127.0.0.1", Port: "15691"}, secure("prometheus.ssl")}},
		MQTT: MQTT{
			Listeners: []string{":1883"}, VHost: "/", Exchange: "amq.topic", AllowAnonymous: true, AnonymousPass: "guest",
			CertifiedID: CertificateLogin{SANType: "dns"}, DisconnectUnauthorized: true, MaxSessionExpirySeconds: 86400,
			Prefetch: 256, TopicAliasMaximum: 16, MaxConnectBytes: 64 << 10, MaxPacketBytes: 16 << 20, MaxRetainedBytes: 64 << 20,
		},
		WebMQTT:     WebMQTT{Path: "/ws", Web: Web{"web_mqtt", Endpoint{Port: "15675", On: true}, Endpoint{Port: "15676"}, secure("web_mqtt.ssl")}},
		DefaultUser: "guest", DefaultPass: "guest", DefaultVhost: "/", LoopbackUsers: []string{"guest"},
		DefaultUserTags: []string{"administrator"}, DefaultConfigure: ".*", DefaultWrite: ".*", DefaultRead: ".*",
		Mechanisms: []string{"PLAIN", "AMQPLAIN"}, CertificateLogin: CertificateLogin{From: "distinguished_name", SANType: "dns"},
		HashingAlgorithm: "warren_password_hashing_pbkdf2", NodeName: got.NodeName, ClusterName: got.ClusterName,
		Heartbeat: time.Minute, FrameMax: 128 << 10, ChannelMax: 2047,
		HandshakeTimeout: 10 * time.Second, ConsumerTimeout: 30 * time.Minute,
		MaxMessageSize: 128 << 20, DefaultQueueType: "classic",
		MemoryLimit: Limit{Fraction: 0.6}, DiskFreeLimit: Limit{Bytes: 50e6},
		Log: Log{Console: LogOutput{On: true}, Name: "false"},
	}
	if !reflect.DeepEqual(got, want) || !strings.HasPrefix(got.ClusterName, "warren@") || !strings.HasPrefix(got.NodeName, "rabbit@") {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSettings(t *testing.T) {
	listeners := func(addresses ...string) func(*Config) { return func(c *Config) { c.Listeners = addresses } }
	loopback := func(users ...string) func(*Config) { return func(c *Config) { c.LoopbackUsers = users } }
	for _, test := range []struct {
		text string
		env  env
		want func(*Config)
	}{
		{"listeners.tcp.default = 5673", nil, listeners(":5673")},
		{"listeners.tcp.a = 127.0.0.1:1\nlisteners.tcp.b = ::1:2\nlisteners.tcp.c = :::3\nlisteners.tcp.d = [fe80::1%eth0]:4", nil,
			listeners("127.0.0.1:1", "[::1]:2", "[::]:3", "[fe80::1%eth0]:4")},
		{"listeners.tcp.a = 1\nlisteners.tcp.a = 2\nlisteners.tcp.b = 2", nil, listeners(":2")},
		{"listeners.tcp = none\nlisteners.tcp.a = 1", nil, listeners()},
		{"", env{"RABBITMQ_NODE_PORT": "1", "RABBITMQ_NODE_IP_ADDRESS": "::1"}, listeners("[::1]:1")},
		{"", env{"RABBITMQ_NODE_IP_ADDRESS": "localhost"}, listeners("127.0.0.1:5672")},
		{"listeners.tcp.a = 2", env{"RABBITMQ_NODE_PORT": "1"}, listeners(":2")},

		{"auth_backends.1 = internal\nlisteners.ssl = none\ndeprecated_features.permit.global_qos = true\nssl_options.honor_cipher_order = true", nil, func(*Config) {}},
		{"loopback_users.guest = False", nil, loopback()},
		{"loopback_users = none\nloopback_users.bob = true", nil, loopback()},
		{`loopback_users.j\.doe = true` + "\nloopback_users.bob = false", nil, loopback("guest", "j.doe")},
		{"default_user = a\ndefault_pass = b\ndefault_vhost = c", env{"RABBITMQ_DEFAULT_PASS": "$(as) # is "},
			func(c *Config) { c.DefaultUser, c.DefaultPass, c.DefaultVhost = "a", "$(as) # is ", "c" }},
		{"cluster_name = $(default_user)@$( REGION )\ndefault_user = $(U)", env{"REGION": "eu", "U": "a"},
			func(c *Config) { c.ClusterName, c.DefaultUser = "a@eu", "a" }},

		{"heartbeat = oops\nheartbeat = 0", nil, func(c *Config) { c.Heartbeat = 0 }},
		{"frame_max = 8KB", nil, func(c *Config) { c.FrameMax = 8192 }},
		{"frame_max = 0\nchannel_max = 0", nil, func(c *Config) { c.FrameMax, c.ChannelMax = 16<<20, 65535 }},
		{"connection_max = 5\nconsumer_max_per_channel = 6", nil, func(c *Config) { c.ConnectionMax, c.ConsumerMaxPerChannel = 5, 6 }},
		{"handshake_timeout = infinity\nconsumer_timeout = 0", nil, func(c *Config) { c.HandshakeTimeout, c.ConsumerTimeout = forever, 0 }},
		{"consumer_timeout = 9223372036854775807", nil, func(c *Config) { c.ConsumerTimeout = forever }},
		{"max_message_size = 536870912\ndefault_queue_type = quorum", nil, func(c *Config) { c.MaxMessageSize, c.DefaultQueueType = 512<<20, "quorum" }},

		{"vm_memory_high_watermark.absolute = 2GiB\nvm_memory_high_watermark.relative = 0.4", nil, func(c *Config) { c.MemoryLimit = Limit{Bytes: 2 << 30} }},
		{"vm_memory_high_watermark.relative = 0", nil, func(c *Config) { c.MemoryLimit = Limit{} }},
		{"disk_free_limit.relative = 1.5\ntotal_memory_available_override_value = 2GB", nil,
			func(c *Config) { c.DiskFreeLimit, c.TotalMemory = Limit{Fraction: 1.5}, 2e9 }},
		{"log.console.level = debug\nlog.default.level = error\nlog.console.formatter = json", nil,
			func(c *Config) {
				c.Log.Console, c.Log.File.Level = LogOutput{true, slog.LevelDebug, true}, slog.LevelError
			}},
		{"log.file = a.log\nlog.console = false", env{"RABBITMQ_LOG_BASE": "logs"},
			func(c *Config) { c.Log = Log{File: LogOutput{On: true}, Dir: "logs", Name: "a.log"} }},
		{"log.file = a.log\nlog.console = false", env{"RABBITMQ_LOGS": "-"}, func(c *Config) { c.Log.Name = "-" }},

		{"", env{"RABBITMQ_NODENAME": "a@b"}, func(c *Config) { c.NodeName = "a@b" }},
		{"", env{"RABBITMQ_NODENAME": "hare"}, func(c *Config) { c.NodeName = strings.Replace(c.NodeName, "rabbit", "hare", 1) }},
		{"default_user_tags.management = true\ndefault_permissions.write = ^$", nil,
			func(c *Config) { c.DefaultUserTags, c.DefaultWrite = []string{"management"}, "^$" }},
		{"default_user_tags.administrator = false", nil, func(c *Config) { c.DefaultUserTags = nil }},
		{"auth_mechanisms.1 = plain\nauth_mechanisms.2 = EXTERNAL\nssl_cert_login_from = subject_alt_name", nil,
			func(c *Config) {
				c.Mechanisms, c.CertificateLogin.From = []string{"PLAIN", "EXTERNAL"}, "subject_alternative_name"
			}},
		{"definitions.import_backend = local_filesystem\ndefinitions.local.path = b\nload_definitions = a", nil, func(c *Config) { c.Definitions = "b" }},

		{"ssl_options.ciphers.1 = ECDHE-RSA-AES256-GCM-SHA384\nssl_options.ciphers.2 = ECDHE-ECDSA-CHACHA20-POLY1305", nil, func(c *Config) {
			c.TLS.Ciphers = []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256}
			c.TLS.Versions = []uint16{tls.VersionTLS12}
		}},
		{"management.ssl.certfile = a", nil, func(c *Config) {
			m := &c.Management
			m.TLS.CertFile, m.Plain.On, m.Secure.On, m.Secure.Asked = "a", false, true, true
		}},
		{"management.ssl.certfile = a\nmanagement.listener.port = 1", nil, func(c *Config) {
			m := &c.Management
			m.TLS.CertFile, m.Plain, m.Secure.On, m.Secure.Asked = "a", Endpoint{"", "1", true, true}, true, true
		}},
		{"prometheus.tcp.port = 1", nil, func(c *Config) { c.Prometheus.Plain = Endpoint{"127.0.0.1", "1", true, true} }},
		{"management.path_prefix = a/b/\nmanagement.cors.allow_origins.1 = https://Example.com/", nil,
			func(c *Config) {
				c.Management.PathPrefix, c.Management.AllowedOrigins = "/a/b", []string{"https://example.com"}
			}},
	} {
		want := Default()
		test.want(&want)
		if got, warnings, err := parse(test.text, test.env); err != nil || warnings != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q with %v: warnings %q, error %v\ngot  %+v\nwant %+v", test.text, test.env, warnings, err, got, want)
		}
	}
}

func TestSyntax(t *testing.T) {
	for text, want := range map[string]string{
		"default_pass=a": "a",
		"\ufeff\t default_pass \t=\t a b \t\r\n\r\n": "a b",
		"# caf\xe9\n\ndefault_pass = a # it's b\n":   "a",
		"default_pass = a#b":                         "a",
		"default_pass = ' a#b ' # c":                 " a#b ",
		`default_pass = "a"`:                         `"a"`,
		"default_pass = a'b'":                        "a'b'",
		"default_pass = 'a":                          "'a",
		"default_pass = '''\nit's\n#1\n'''":          "it's\n#1",
		`default_pass = a=b;c\d:é%$x$(`:              `a=b;c\d:é%$x$(`,
		"default_pass = ab:cd":                       "ab:cd",
		"default_pass = '$(X)$(X)'":                  "$(Y)$(Y)",
	} {
		if got, _, err := parse(text, env{"X": "$(Y)"}); err != nil || got.DefaultPass != want {
			t.Errorf("%q gives %q, %v; want %q", text, got.DefaultPass, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	const bad = -1
	for text, want := range map[string]int64{
		"0": 0, "12": 12, "1k": 1e3, "1kB": 1e3, "1KiB": 1 << 10, "5MB": 5e6, "5mb": 5e6, "5Mi": 5 << 20, "2 GB": 2e9, "1TiB": 1 << 40,
		"": bad, "MB": bad, "-1": bad, "1.5GB": bad, "1,000": bad, "1iB": bad, "1EB": bad, "99999PB": bad,
	} {
		if got, err := size(text); (err != nil) != (want == bad) || err == nil && got != want {
			t.Errorf("size(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestLimitOf(t *testing.T) {
	for limit, want := range map[Limit]int64{{}: 0, {Bytes: 7}: 7, {Fraction: 0.5}: 1 << 59, {Fraction: 1000}: math.MaxInt64} {
		if got := limit.Of(1 << 60); got != want {
			t.Errorf("%+v is %d bytes, want %d", limit, got, want)
		}
	}
}

// In the cases of the next two tests, every password is hunter2.

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"\nheartbeat = 1m":                        `r.conf:2: heartbeat = "1m": use a whole number from 0 to 65535`,
		"cluster_name = '''\n\n'''\nframe_max=1":  `r.conf:4: frame_max = "1": use a number of bytes from 4096`,
		"max_message_size = 513MiB":               "to 512MiB",
		"handshake_timeout = 0":                   "milliseconds from 1",
		"connection_max = -1":                     "or infinity",
		"vm_memory_high_watermark.relative = 60":  "from 0 to 1",
		"vm_memory_high_watermark.relative = NaN": "from 0 to 1",
		"default_queue_type = stream":             "use classic or quorum",
		"log.console.level = verbose":             "use debug, info,",
		"listeners.tcp = 5672":                    "add a dot and a name",
		"listeners.tcp.a = 127.0.0.1":             "an IP address and a port",
		"listeners.tcp.a = ::1":                   "an IP address and a port",
		"listeners.tcp.a = 65536":                 "an IP address and a port",
		"loopback_users.guest = no":               "use true or false",
		"default_user = ''":                       "give a value",
		"default_user = $(NOBODY)":                "$(NOBODY) names no key or variable",
		"default_user = $(default_user)":          "leads back",
		"include other.conf":                      "r.conf:1: other files",
		"default_pass = $(<file)":                 "other files",
		"[\n  {rabbit, []}\n].":                   "r.conf:1: this looks like an Erlang",
		"\xff\xfeh\x00":                           "save the file as UTF-8",
		"# a\rheartbeat = 1":                      "line ends",

		"default_pass hunter2":                                  "r.conf:1: expected key = value",
		"default_pass =\nhunter2":                               "r.conf:1: default_pass: the value is missing",
		"default_pass = #hunter2":                               "single quotes",
		"default_pass = 'a'hunter2'":                            "text follows the closing quote",
		"default_pass = a$(hunter2)":                            "r.conf:1: default_pass: a $(...)",
		"default_pass = hunter2\xe9":                            "not UTF-8",
		"default_pass = encrypted:hunter2":                      "encrypted values are not supported",
		"default_pass = hunter2\nheartbeat = $(default_pass)":   `r.conf:2: heartbeat = "$(default_pass)"`,
		"heartbeat = '1\ndefault_pass = hunter2'":               `r.conf:1: heartbeat = "1"`,
		"ssl_options.key.RSAPrivateKey = hunter2":               "r.conf:1: ssl_options.key.RSAPrivateKey: Warren cannot honour",
		"definitions.https.url = https://a:hunter2@example.com": "from local files only",

		"auth_backends.1 = internal\nauth_backends.2.authz = ldap": `r.conf:2: auth_backends.2.authz = "ldap"`,
		"auth_mechanisms.1 = EXTERNAL":                             "set ssl_options.verify = verify_peer",
		"auth_mechanisms.1 = ANONYMOUS":                            "no client could log in",
		"default_permissions.write = (":                            "use a regular expression",
		"management.disable_basic_auth = true":                     "takes passwords only",
		"management.path_prefix = /a/../b":                         "use a path",
		"management.cors.allow_origins.1 = example.com":            "use a scheme and a host",

		"\nlisteners.ssl.default = 5671":                 `r.conf:2: listeners.ssl.default = "5671": a TLS listener needs a certificate; set ssl_options.certfile`,
		"prometheus.ssl.password = hunter2":              "set prometheus.ssl.certfile",
		"management.listener.ssl = true":                 "from the management.ssl keys",
		"ssl_options.verify = verify_peer":               "set ssl_options.cacertfile",
		"ssl_options.fail_if_no_peer_cert = true":        "clients are not asked for a certificate",
		"ssl_options.verfy = verify_peer":                "cannot honour this TLS option",
		"ssl_options.crl_check = peer":                   "does not check revocation lists",
		"ssl_options.versions.1 = sslv3":                 "use tlsv1,",
		"ssl_options.ciphers.1 = RC4-MD5":                "none of the listed suites",
		"ssl_options.ciphers.1 = TLS_AES_256_GCM_SHA384": "list TLS_AES_128_GCM_SHA256 and TLS_CHACHA20_POLY1305_SHA256 too",
	} {
		if _, _, err := parse(text, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives error %v, want %q in it", text, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"hearbeat = 1\nhearbeat = 2":                               "r.conf:2: ignoring hearbeat, which is not a setting of Warren; did you mean heartbeat?",
		"listener.tcp.main = 1":                                    "did you mean listeners.tcp.main?",
		"default_pas = hunter2":                                    "did you mean default_pass?",
		"hipe_compile = $(UNSET)":                                  "ignoring hipe_compile, which is not a setting of Warren",
		"stomp.default_topic_exchange = amq.topic":                 "not a setting of Warren",
		"auth_mechanisms.1 = PLAIN\nauth_mechanisms.2 = ANONYMOUS": "ignoring this line: Warren does not offer this mechanism",
		"default_pass = hunter2#hunter2":                           "put the value in single quotes",
		`default_pass = "hunter2" # with a space`:                  "only single quotes are removed",
	} {
		_, got, err := parse(text, nil)
		if err != nil || len(got) != 1 || !strings.HasSuffix(got[0], want) || strings.Contains(got[0], "hunter2") {
			t.Errorf("%q gives warnings %q and error %v, want one that ends in %q", text, got, err, want)
		}
	}
}

func TestEveryBadValueIsReported(t *testing.T) {
	_, _, err := parse("heartbeat = x", env{"RABBITMQ_NODE_PORT": "amqp"})
	const want = `RABBITMQ_NODE_PORT = "amqp": use a whole number from 0 to 65535
r.conf:1: heartbeat = "x": use a whole number from 0 to 65535`
	if err == nil || err.Error() != want {
		t.Errorf("got error %v, want %s", err, want)
	}
}

func TestAnIgnoredPasswordFileStopsStartUp(t *testing.T) {
	if _, _, err := parse("", env{"RABBITMQ_DEFAULT_PASS_FILE": "/run/secrets/mq"}); err == nil || !strings.Contains(err.Error(), "default_pass = $(<file)") {
		t.Errorf("got error %v", err)
	}
}

func TestAdvancedConfigThatProtectsStopsStartUp(t *testing.T) {
	for text, want := range map[string]string{
		"[{rabbit, [\n% {auth_backends, []},\n{ssl_options , []}]}].": "a.config:3: Warren reads no Erlang terms, and would be less protected without ssl_options",
		`[{rabbit, [{loopback_users, [<<"root">>]}]}].`:               "a.config:1: Warren reads no Erlang terms, and would be less protected without loopback_users",
		`[{rabbitmq_management, [{tcp_config, [{ip, "::1"}]}]}].`:     "a.config:1: Warren reads no Erlang terms, and would be less protected without tcp_config",
		`[{rabbit, [{loopback_users, []}]}].`:                         "<nil>",
		"[{rabbit, [\n% {auth_backends, []},\n]}].":                   "<nil>",
	} {
		r := reader{readFile: func(string) ([]byte, error) { return []byte(text), nil }}
		if got := fmt.Sprint(r.skipAdvanced("a.config")); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range settings {
		f.Add(s.key + " = " + s.preset)
	}
	f.Add("listeners.tcp.a = [::1%a]:1 # b\r\na = '''b'''\ncluster_name = '$(a)$(HOME)'\ninclude a")
	f.Fuzz(func(t *testing.T, text string) {
		c, _, err := parse(text, env{"HOME": "/"})
		if err != nil {
			return
		}
		for _, address := range c.Listeners {
			if _, _, err := net.SplitHostPort(address); err != nil {
				t.Error(err)
			}
		}
		if c.FrameMax < minFrameBytes || c.ChannelMax < 1 || c.HandshakeTimeout <= 0 || c.ConsumerTimeout < 0 ||
			c.MaxMessageSize < 1 || c.DefaultUser == "" || c.MemoryLimit.Of(1<<40) < 0 || c.DiskFreeLimit.Of(1<<60) < 0 {
			t.Errorf("accepted %+v", c)
		}
	})
}
