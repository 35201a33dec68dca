package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoad(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not [a] pattern")
	for name, text := range map[string]string{
		"etc/rabbitmq.conf":       "default_user = main\ndefault_pass = main\ndefault_vhost = main",
		"etc/conf.d/10-a.conf":    "default_pass = 10\ndefault_vhost = 10",
		"etc/conf.d/20-b.conf":    "default_vhost = 20",
		"etc/conf.d/30-c.off":     "default_vhost = 30",
		"etc/conf.d/sub.conf/any": "not a setting",
		"more/any-name":           "default_vhost = more",
		"inc/main.conf":           "default_user = early\ninclude parts/*.conf # all\ndefault_vhost = late\ninclude gone.conf",
		"inc/parts/a.conf":        "default_user = part\ndefault_vhost = part\ndefault_pass = $(< ../secret )",
		"inc/secret":              "a#$(b)\r\n",
		"old/rabbitmq.conf":       "",
		"old/advanced.config":     "[].",
		"loop/a.conf":             "include ../loop/*.conf",
		"bad/rabbitmq.conf":       "",
		"bad/conf.d/a.conf":       "\nheartbeat = x",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	for _, test := range []struct {
		path string
		env  env
		want string // user, password, vhost and warnings, or a part of the error
	}{
		{"", nil, "guest guest / []"},
		{filepath.Join(dir, "etc/rabbitmq.conf"), env{"RABBITMQ_CONFIG_FILE": "gone"}, "main 10 20 []"},
		{"", env{"RABBITMQ_CONFIG_FILE": "etc/rabbitmq", "RABBITMQ_DEFAULT_USER": "env"}, "env 10 20 []"},
		{"etc/rabbitmq.conf", env{"RABBITMQ_CONFIG_FILES": "more"}, "main main more []"},
		{"", env{"RABBITMQ_CONFIG_FILES": "etc/conf.d/1*"}, "guest 10 10 []"},
		{"inc/main.conf", nil, "part a#$(b) late [inc/main.conf:4: there is no file gone.conf to include]"},
		{"old/rabbitmq.conf", nil, "advanced.config: ignoring this file"},
		{"loop/a.conf", nil, "a.conf includes itself"},
		{"bad/rabbitmq.conf", nil, `a.conf:2: heartbeat = "x"`},
		{"", env{"RABBITMQ_CONFIG_FILE": "gone"}, "read the configuration: open gone"},
	} {
		c, warnings, err := Load(test.path, test.env.get)
		got := fmt.Sprintln(c.DefaultUser, c.DefaultPass, c.DefaultVhost, warnings, err)
		if !strings.Contains(got, test.want) {
			t.Errorf("Load(%q) with %v gives %q, want %q in it", test.path, test.env, got, test.want)
		}
	}
}
