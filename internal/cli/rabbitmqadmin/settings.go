package rabbitmqadmin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/datadir"
)

// settings are the flags that every operation takes.
type settings struct {
	target                      client.Target
	configFile, section         string
	host, port, prefix, baseURI string
	username, password          string
	vhost, declareVHost         string
	format, sort                string
	ssl, quiet, reverse, plain  bool
	timeoutSeconds              uint32
	depth                       int
}

func (s *settings) addFlags(flags *pflag.FlagSet) {
	s.target.AddFlags(flags)
	flags.StringVarP(&s.configFile, "config", "c", "", "settings `file` (default ~/.rabbitmqadmin.conf)")
	flags.StringVarP(&s.section, "node", "N", "", "`section` of that file (default \"default\")")
	flags.StringVarP(&s.host, "host", "H", "", "`host` of the HTTP API (default the local broker's socket, then localhost)")
	flags.StringVarP(&s.port, "port", "P", "", "its `port` (default 15672, or 15671 with TLS)")
	flags.StringVar(&s.prefix, "path-prefix", "", "`path` before /api")
	flags.StringVarP(&s.baseURI, "base-uri", "U", "", "`URL` in place of host and port")
	flags.StringVarP(&s.username, "username", "u", "", "login `name` (default guest)")
	flags.StringVarP(&s.password, "password", "p", "", "login `password` (default guest)")
	flags.BoolVarP(&s.ssl, "ssl", "s", false, "use TLS (also --use-tls)")
	flags.BoolVarP(&s.target.SkipVerify, "insecure", "k", false, "do not verify the broker's certificate")
	flags.StringVarP(&s.vhost, "vhost", "V", "", "virtual host `name` (default /, but all for v1's list)")
	flags.StringVar(&s.declareVHost, "declare-vhost", "", "")
	flags.StringVarP(&s.format, "format", "f", "table", "`format` of lists: table, tsv, csv, long, kvp, bash, raw_json or pretty_json")
	flags.StringVarP(&s.sort, "sort", "S", "", "`column` to sort by")
	flags.BoolVarP(&s.reverse, "sort-reverse", "R", false, "sort in reverse")
	flags.IntVarP(&s.depth, "depth", "d", 1, "`levels` of nested fields to show as columns")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "leave out status messages")
	flags.BoolVar(&s.plain, "non-interactive", false, "print tables without borders or header")
	flags.String("table-style", "", "")
	flags.Uint32VarP(&s.timeoutSeconds, "request-timeout", "t", 120, "`seconds` to wait")
	_ = flags.MarkHidden("declare-vhost") // a key of v1's file
	_ = flags.MarkHidden("table-style")   // v2 has several; here there is one
}

// connect completes the flags from the environment and then the settings file, and returns a client.
func (s *settings) connect(ctx context.Context, flags *pflag.FlagSet) (*client.Client, error) {
	for variable, flag := range map[string]string{
		"CONFIG_FILE_PATH": "config", "NODE_ALIAS": "node", "TARGET_HOST": "host", "TARGET_PORT": "port", "BASE_URI": "base-uri",
		"API_PATH_PREFIX": "path-prefix", "TARGET_VHOST": "vhost", "USERNAME": "username", "PASSWORD": "password",
		"USE_TLS": "ssl", "NON_INTERACTIVE_MODE": "non-interactive", "QUIET_MODE": "quiet", "TIMEOUT": "request-timeout",
	} {
		if err := setDefault(flags, flag, s.target.Getenv("RABBITMQADMIN_"+variable)); err != nil {
			return nil, fmt.Errorf("RABBITMQADMIN_%s: %w", variable, err)
		}
	}
	if err := s.readFile(flags); err != nil {
		return nil, err
	}
	byNetwork := s.ssl || cmp.Or(s.host, s.port, s.baseURI, s.username, s.password) != ""
	if !byNetwork {
		broker, err := s.target.Open()
		if err != nil || s.target.Remote() || datadir.Named(s.target.Data, s.target.Getenv) != "" || broker.Get(ctx, "/whoami", nil) == nil {
			return broker, err
		}
		broker.Close() // and do as RabbitMQ's tool does, which also reaches a container's port
	}
	address, err := s.address()
	if err != nil {
		return nil, err
	}
	s.target.URL = address.String()
	return s.target.Open()
}

func (s *settings) address() (u *url.URL, err error) {
	given := cmp.Or(s.baseURI, s.target.URL)
	if given == "" && s.host == "" && s.port == "" {
		given = s.target.Getenv("WARREN_URL")
	}
	switch host := strings.Trim(cmp.Or(s.host, "localhost"), "[]"); {
	case given != "":
		if u, err = client.ParseURL(given); err != nil {
			return nil, err
		}
	case s.ssl:
		u = &url.URL{Scheme: "https", Host: net.JoinHostPort(host, cmp.Or(s.port, "15671"))}
	default:
		u = &url.URL{Scheme: "http", Host: net.JoinHostPort(host, cmp.Or(s.port, "15672"))}
	}
	if s.ssl {
		u.Scheme = "https"
	}
	if s.prefix != "" {
		u.Path = "/" + strings.Trim(s.prefix, "/")
	}
	password, _ := u.User.Password()
	u.User = url.UserPassword(cmp.Or(s.username, u.User.Username(), "guest"), cmp.Or(s.password, password, "guest"))
	return u, nil
}

// setDefault sets a flag that has no value of its own yet.
func setDefault(flags *pflag.FlagSet, name, value string) error {
	if flag := flags.Lookup(name); value != "" && flag != nil && !flag.Changed && flag.Value.String() == flag.DefValue {
		return flags.Set(name, value)
	}
	return nil
}

// readFile applies one section of the settings file, which is INI for v1 and TOML for v2.
func (s *settings) readFile(flags *pflag.FlagSet) error {
	home := cmp.Or(s.target.Getenv("HOME"), s.target.Getenv("USERPROFILE"))
	if s.configFile == "" && home == "" {
		return nil
	}
	path := cmp.Or(s.configFile, filepath.Join(home, ".rabbitmqadmin.conf"))
	contents, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && s.configFile == "" && s.section == "" {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the settings: %w", err)
	}
	wanted, section, found := cmp.Or(s.section, "default"), "", false
	for i, line := range strings.Split(strings.TrimPrefix(string(contents), "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		separator := strings.IndexAny(line, "=:")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			name, _, _ := strings.Cut(line[1:], "]")
			section = unquote(name)
			found = found || section == wanted
		case separator < 0 || strings.Contains(line, "\x00"):
			return fmt.Errorf("%s:%d is neither [section] nor key = value in UTF-8", path, i+1)
		case section == wanted:
			key := strings.TrimSpace(line[:separator])
			key = cmp.Or(map[string]string{
				"virtual_host": "vhost", "ca_certificate_bundle_path": "tls-ca-cert-file",
				"client_certificate_file_path": "tls-cert-file", "client_private_key_file_path": "tls-key-file",
			}[key], key)
			value := unquote(line[separator+1:])
			if key == "scheme" {
				key, value = "ssl", strconv.FormatBool(value == "https")
			}
			if err := setDefault(flags, key, value); err != nil {
				return fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
		}
	}
	if !found && s.section != "" {
		return fmt.Errorf("%s has no section [%s]", path, wanted)
	}
	return nil
}

// unquote returns a value without its quotes or the comment after it.
func unquote(value string) string {
	value = strings.TrimSpace(value)
	if quoted, err := strconv.QuotedPrefix(value); err == nil && value[0] == '"' {
		value, _ = strconv.Unquote(quoted)
		return value
	}
	if literal, _, closed := strings.Cut(strings.TrimPrefix(value, "'"), "'"); closed && value[0] == '\'' {
		return literal
	}
	value, _, _ = strings.Cut(value, " #")
	return strings.TrimSpace(value)
}
