package config

import (
	"fmt"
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
	{keys: []string{"auth_mechanisms"}, harmless: []string{"PLAIN", "AMQPLAIN", "ANONYMOUS"},
		reason: "Warren always offers PLAIN and AMQPLAIN, and nothing else"},
	{keys: []string{"listeners.ssl", "ssl_options"}, harmless: []string{"none"},
		reason: "Warren does not serve TLS"},
	{keys: []string{"load_definitions", "management.load_definitions", "definitions.import_backend", "definitions.local", "definitions.https"},
		reason: "Warren does not load definitions, and would create the default user instead"},
	{keys: []string{"default_permissions"}, harmless: []string{".*"},
		reason: "Warren gives the default user every permission"},
	{keys: []string{"default_user_tags.administrator"}, harmless: []string{"true"},
		reason: "Warren makes the default user an administrator"},
	{keys: []string{"credential_validator"},
		reason: "Warren does not check the strength of passwords"},
	{keys: []string{"proxy_protocol"}, harmless: []string{"false"},
		reason: "Warren would take the proxy's address for the client's"},
}

func (f refusal) covers(key string) bool {
	return slices.ContainsFunc(f.keys, func(k string) bool { return key == k || strings.HasPrefix(key, k+".") })
}

// unsupported deals with an entry that has no setting. Its warning leaves out
// the value, which could be a secret under a misspelt key.
func (r *reader) unsupported(e entry) error {
	for _, f := range refusals {
		if !f.covers(e.key) {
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
