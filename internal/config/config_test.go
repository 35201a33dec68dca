package config

import (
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
	want := Config{
		Listeners:   []string{":5672"},
		DefaultUser: "guest", DefaultPass: "guest", DefaultVhost: "/", LoopbackUsers: []string{"guest"},
		ClusterName: got.ClusterName,
		Heartbeat:   time.Minute, FrameMax: 128 << 10, ChannelMax: 2047,
		HandshakeTimeout: 10 * time.Second, ConsumerTimeout: 30 * time.Minute,
		MaxMessageSize: 128 << 20, DefaultQueueType: "classic",
		MemoryLimit: Limit{Fraction: 0.6}, DiskFreeLimit: Limit{Bytes: 50e6},
	}
	if !reflect.DeepEqual(got, want) || !strings.HasPrefix(got.ClusterName, "warren@") {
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

		{"auth_backends.1 = internal\nauth_mechanisms.1 = PLAIN\nlisteners.ssl = none", nil, func(*Config) {}},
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
			func(c *Config) { c.LogLevel, c.LogJSON = slog.LevelDebug, true }},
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
		"ssl_options.password = hunter2":                        "r.conf:1: ssl_options.password: Warren does not serve TLS",
		"definitions.https.url = https://a:hunter2@example.com": "does not load definitions",

		"auth_backends.1 = internal\nauth_backends.2.authz = ldap": `r.conf:2: auth_backends.2.authz = "ldap"`,
		"auth_mechanisms.1 = EXTERNAL":                             "PLAIN and AMQPLAIN",
		"listeners.ssl.default = 5671":                             "does not serve TLS",
		"management.load_definitions = d.json":                     "does not load definitions",
		"default_permissions.write = ^$":                           "every permission",
	} {
		if _, _, err := parse(text, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives error %v, want %q in it", text, err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"hearbeat = 1\nhearbeat = 2":              "r.conf:2: ignoring hearbeat, which is not a setting of Warren; did you mean heartbeat?",
		"listener.tcp.main = 1":                   "did you mean listeners.tcp.main?",
		"default_pas = hunter2":                   "did you mean default_pass?",
		"hipe_compile = $(UNSET)":                 "ignoring hipe_compile, which is not a setting of Warren",
		"mqtt.listeners.tcp.1 = 127.0.0.1:1883":   "not a setting of Warren",
		"management.tcp.port = 15672":             "not a setting of Warren",
		"default_pass = hunter2#hunter2":          "put the value in single quotes",
		`default_pass = "hunter2" # with a space`: "only single quotes are removed",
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
