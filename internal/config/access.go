package config

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/internal/pattern"
)

// CertificateLogin says which part of a client's certificate is its user name.
type CertificateLogin struct {
	From     string // "distinguished_name", "common_name" or "subject_alternative_name"
	SANType  string // "dns", "ip", "email" or "uri"
	SANIndex int
}

var accessSettings = []setting{
	{key: "default_user", env: "RABBITMQ_DEFAULT_USER", preset: "guest",
		set:  field(shortName, func(c *Config, v string) { c.DefaultUser = v }),
		help: "The user created on first start."},
	{key: "default_pass", env: "RABBITMQ_DEFAULT_PASS", preset: "guest",
		set:  field(nonEmpty, func(c *Config, v string) { c.DefaultPass = v }),
		help: "That user's password."},
	{key: "default_vhost", env: "RABBITMQ_DEFAULT_VHOST", preset: "/",
		set:  field(shortName, func(c *Config, v string) { c.DefaultVhost = v }),
		help: "The virtual host created on first start."},
	{key: "default_user_tags.NAME", preset: "true", set: addDefaultTag,
		help: "`true` gives that user a tag, such as `monitoring`. Without such a line it has the tag `administrator`."},
	{key: "default_permissions.configure", preset: ".*", set: field(permission, func(c *Config, v string) { c.DefaultConfigure = v }),
		help: "What that user may declare and delete in that virtual host."},
	{key: "default_permissions.write", preset: ".*", set: field(permission, func(c *Config, v string) { c.DefaultWrite = v }),
		help: "What it may publish to."},
	{key: "default_permissions.read", preset: ".*", set: field(permission, func(c *Config, v string) { c.DefaultRead = v }),
		help: "What it may consume from."},

	{key: "loopback_users.guest", preset: "true",
		set:  func(c *Config, _, value string) error { return addLoopbackUser(c, "guest", value) },
		help: "`false` lets `guest` log in from other machines."},
	{key: "loopback_users.NAME", set: addLoopbackUser,
		help: "`true` lets the user log in from this machine only."},
	{key: "loopback_users", set: none(func(c *Config) { c.LoopbackUsers = nil }),
		help: "`none` lets every user log in from anywhere."},
	{key: "password_hashing_module", preset: "warren_password_hashing_pbkdf2",
		set: field(oneOf("warren_password_hashing_pbkdf2", "rabbit_password_hashing_sha256", "rabbit_password_hashing_sha512",
			"rabbit_password_hashing_md5"), func(c *Config, v string) { c.HashingAlgorithm = v }),
		help: "How new passwords are hashed. RabbitMQ can import `rabbit_password_hashing_sha256`, `_sha512` and `_md5`, which are quick to guess at."},
	{key: "auth_mechanisms.NAME", preset: "PLAIN AMQPLAIN", set: addMechanisms, then: checkMechanisms,
		help: "A way to log in over AMQP: `PLAIN`, `AMQPLAIN` or `EXTERNAL`. Only those listed are offered."},
	{key: "ssl_cert_login_from", preset: "distinguished_name",
		set:  field(certificatePart, func(c *Config, v string) { c.CertificateLogin.From = v }),
		help: "Where `EXTERNAL` finds the user's name: `distinguished_name`, `common_name` or `subject_alternative_name`."},
	{key: "ssl_cert_login_san_type", preset: "dns",
		set:  field(oneOf("dns", "ip", "email", "uri"), func(c *Config, v string) { c.CertificateLogin.SANType = v }),
		help: "The kind of alternative name: `dns`, `ip`, `email` or `uri`."},
	{key: "ssl_cert_login_san_index", preset: "0",
		set:  field(upTo(math.MaxUint16), func(c *Config, v int) { c.CertificateLogin.SANIndex = v }),
		help: "Which one of that kind, from 0."},
}

func addLoopbackUser(c *Config, name, text string) error { return addIf(&c.LoopbackUsers, name, text) }

func addDefaultTag(c *Config, name, text string) error {
	return addIf(&c.DefaultUserTags, cmp.Or(name, "administrator"), text)
}

func addIf(list *[]string, name, text string) error {
	yes, err := boolean(text)
	if yes {
		*list = append(*list, name)
	}
	return err
}

func permission(text string) (string, error) {
	if _, err := pattern.Compile(text); err != nil {
		return "", errors.New("use a regular expression, such as ^app or .*")
	}
	return text, nil
}

func addMechanisms(c *Config, _, text string) error {
	for name := range strings.FieldsSeq(strings.ToUpper(text)) {
		if !slices.Contains([]string{"PLAIN", "AMQPLAIN", "EXTERNAL"}, name) {
			return caution("Warren does not offer this mechanism")
		}
		if !slices.Contains(c.Mechanisms, name) {
			c.Mechanisms = append(c.Mechanisms, name)
		}
	}
	return nil
}

func checkMechanisms(c *Config) error {
	switch {
	case len(c.Mechanisms) == 0:
		return errors.New("no client could log in; list PLAIN, AMQPLAIN or EXTERNAL")
	case slices.Equal(c.Mechanisms, []string{"EXTERNAL"}) && !c.TLS.VerifyPeer:
		return errors.New("EXTERNAL needs a verified certificate, so no client could log in; set ssl_options.verify = verify_peer")
	}
	return nil
}
