package warren_test

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren"
)

func TestURLCarriesAnyLoginAndVHost(t *testing.T) {
	b, err := warren.Start(warren.Options{DataDir: t.TempDir(), Config: `
		default_user = a@b
		default_pass = 'p/#:?%'
		default_vhost = a/b c
		password_hashing_module = rabbit_password_hashing_sha256`})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	conn, err := amqp.Dial(b.URL())
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
}

func TestStartSaysWhatIsWrong(t *testing.T) {
	for want, options := range map[string]warren.Options{
		"Options.DataDir is empty":    {},
		"Options.Config:2: heartbeat": {DataDir: t.TempDir(), Config: "\nheartbeat = soon"},
		"cannot listen on 127.0.0.1":  {DataDir: t.TempDir(), Addr: "127.0.0.1"},
	} {
		if _, err := warren.Start(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
