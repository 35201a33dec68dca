package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/internal/spelling"
)

// refusal names keys that cannot be ignored, because the broker would then be
// less protected than its file says. A row in settings takes precedence.
type refusal struct {
	keys     []string // each covers the keys below it too
	harmless []string // values that ask for no more protection than Warren gives
	reason   string
}

var refusals = []refusal{
	{keys: []string{"auth_backends", "http_dispatch.auth_backends"}, harmless: []string{"internal", "rabbit_auth_backend_internal"},
		reason: "Warren checks logins against its own users only"},
	{keys: below(tlsKeys, "crl_check"), harmless: []string{"false"},
		reason: "Warren does not check revocation lists"},
	{keys: tlsKeys, harmless: []string{"none"},
		reason: "Warren cannot honour this TLS option"},
	{keys: []string{"management.listener.ssl", "management.listener.ssl_opts"}, harmless: []string{"false", "none"},
		reason: "Warren takes the management API's TLS from the management.ssl keys"},
	{keys: []string{"definitions.import_backend", "definitions.https"}, harmless: []string{"local_filesystem", "local"},
		reason: "Warren loads definitions from local files only, and would create the default user instead"},
	{keys: []string{"default_permissions"},
		reason: "Warren's permissions are configure, write and read"},
	{keys: []string{"management.disable_basic_auth"}, harmless: []string{"false"},
		reason: "Warren's management API takes passwords only"},
	{keys: []string{"management.restrictions.operator_policy_changes"}, harmless: []string{"false"},
		reason: "Warren lets administrators change operator policies"},
	{keys: []string{"credential_validator"},
		reason: "Warren does not check the strength of passwords"},
	{keys: []string{"proxy_protocol", "mqtt.proxy_protocol", "web_mqtt.proxy_protocol"}, harmless: []string{"false"},
		reason: "Warren would take the proxy's address for the client's"},
}

var tlsKeys = []string{"ssl_options", "management.ssl", "prometheus.ssl", "web_mqtt.ssl"}

// needless are keys that get no warning, because Warren does well whatever they
// say. They take precedence over refusals.
var needless = slices.Concat(
	[]string{
		"deprecated_features", "definitions.hashing.algorithm", "collect_statistics", "collect_statistics_interval",
		"tcp_listen_options.backlog", "tcp_listen_options.exit_on_close", "tcp_listen_options.linger",
		"mqtt.num_acceptors", "mqtt.tcp_listen_options.backlog", "mqtt.durable_queue_type", "mqtt.retained_message_store_dets_sync_interval",
		"web_mqtt.num_acceptors", "web_mqtt.tcp.backlog", "distribution.listener.port_range.max",
	},
	below(tlsKeys, "honor_cipher_order", "honor_ecc_order", "secure_renegotiate", "client_renegotiation",
		"dhfile", "log_alert", "log_level", "bypass_pem_cache"),
	below(tlsKeys[1:], "backlog", "compress", "idle_timeout", "inactivity_timeout", "request_timeout", "shutdown_timeout", "max_keepalive"),
)

func below(parents []string, names ...string) (keys []string) {
	for _, parent := range parents {
		for _, name := range names {
			keys = append(keys, parent+"."+name)
		}
	}
	return keys
}

func covers(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return key == k || strings.HasPrefix(key, k+".") })
}

// unsupported deals with an entry that has no setting. Its warning leaves out
// the value, which could be a secret under a misspelt key.
func (r *reader) unsupported(e entry) error {
	if covers(needless, e.key) {
		return nil
	}
	for _, f := range refusals {
		if !covers(f.keys, e.key) {
			continue
		}
		if value, err := r.expand(e); err != nil || !slices.Contains(f.harmless, value) {
			return fmt.Errorf("%v: %s; remove the line to run without it", e, f.reason)
		}
		return nil
	}
	if nearest, ok := nearestKey(e.key); ok {
		r.warn("%s: ignoring %s, which is not a setting of Warren; did you mean %s?", e.place(), e.key, nearest)
	} else {
		r.warn("%s: ignoring %s, which is not a setting of Warren", e.place(), e.key)
	}
	return nil
}

func nearestKey(key string) (string, bool) {
	member := key[strings.LastIndexByte(key, '.')+1:]
	var known []string
	for _, s := range settings {
		if s.key != "" {
			known = append(known, strings.Replace(s.key, anyName, member, 1))
		}
	}
	return spelling.Nearest(key, known)
}

// refuseVariables stops at the variables of old RabbitMQ images, which today's image refuses too.
func (r *reader) refuseVariables() error {
	var errs []error
	for _, old := range []struct{ variable, instead string }{
		{"RABBITMQ_DEFAULT_USER_FILE", "default_user = $(<file)"},
		{"RABBITMQ_DEFAULT_PASS_FILE", "default_pass = $(<file)"},
		{"RABBITMQ_SSL_CERTFILE", "listeners.ssl.default and the ssl_options keys"},
		{"RABBITMQ_MANAGEMENT_SSL_CERTFILE", "the management.ssl keys"},
	} {
		if r.getenv(old.variable) != "" {
			errs = append(errs, fmt.Errorf("%s is not read; unset it, and write %s in rabbitmq.conf", old.variable, old.instead))
		}
	}
	return errors.Join(errs...)
}

// skipAdvanced warns of a file of Erlang terms, or refuses one that names a protection.
func (r *reader) skipAdvanced(path string) error {
	text, err := r.readFile(path)
	if err != nil {
		return fmt.Errorf("read the configuration: %w; check the path and its permissions", err)
	}
	text = regexp.MustCompile(`loopback_users\s*,\s*\[\s*(<<"guest">>\s*)?\]`).ReplaceAllFunc(text, func(harmless []byte) []byte {
		return harmless[len("loopback_users"):]
	})
	protection := regexp.MustCompile(`(?m)^[^%\n]*?\{\s*(auth_backends|auth_mechanisms|loopback_users|default_user|default_pass|load_definitions|` +
		`ssl_listeners|ssl_options|ssl_config|ssl_opts|tcp_listeners|tcp_config|listener)\s*,`)
	if at := protection.FindSubmatchIndex(text); at != nil {
		return fmt.Errorf("%s:%d: Warren reads no Erlang terms, and would be less protected without %s; move it to rabbitmq.conf, or remove it",
			path, 1+bytes.Count(text[:at[2]], []byte("\n")), text[at[2]:at[3]])
	}
	r.warn("%s: ignoring this file, since Warren reads no Erlang terms", path)
	return nil
}
