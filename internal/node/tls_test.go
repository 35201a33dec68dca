package node_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/certs/certstest"
)

// secured returns the settings that give all three kinds of listener the same files.
func secured(certFile, caFile string) (settings string) {
	for _, key := range []string{"ssl_options", "management.ssl", "prometheus.ssl"} {
		settings += key + ".certfile = " + certFile + "\n" + key + ".cacertfile = " + caFile + "\n"
	}
	return settings + `listeners.ssl.default = 127.0.0.1:0
		management.ssl.ip = 127.0.0.1
		management.ssl.port = 0
		prometheus.ssl.port = 0`
}

func startSecured(t *testing.T, settings ...string) (*running, *certstest.Identity) {
	t.Helper()
	root := certstest.NewRoot(t)
	server := root.Leaf("server")
	return start(t, append(settings, secured(certstest.File(t, server.PEM()+server.KeyPEM()), certstest.File(t, root.PEM())))...), root
}

func (r *running) connectSecurely(client *tls.Config, mechanisms ...amqp.Authentication) error {
	return connect("amqps://guest:guest@"+r.address("amqp/ssl"), amqp.Config{TLSClientConfig: client, SASL: mechanisms})
}

func TestMessagesCrossTLS(t *testing.T) {
	r, root := startSecured(t)
	conn, err := amqp.DialTLS("amqps://guest:guest@"+r.address("amqp/ssl"), root.Client(nil))
	must(t, err)
	defer conn.Close()
	if state := r.Broker.Clients()[0].TLS; state == nil || state.Version != tls.VersionTLS13 {
		t.Errorf("the broker knows the connection's TLS as %+v", state)
	}
	ch, err := conn.Channel()
	must(t, err)
	q, err := ch.QueueDeclare("", false, false, true, false, nil)
	must(t, err)
	deliveries, err := ch.Consume(q.Name, "", true, false, false, false, nil)
	must(t, err)
	for _, size := range []int{1, 20 << 10, 1 << 20} {
		body := make([]byte, size)
		_, _ = rand.Read(body)
		must(t, ch.Publish("", q.Name, false, false, amqp.Publishing{Body: body}))
		if d := <-deliveries; !bytes.Equal(d.Body, body) {
			t.Fatalf("sent %d bytes, and got %d others", size, len(d.Body))
		}
	}
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	must(t, r.Close())
	if reason := <-closed; reason == nil || reason.Code != amqp.ConnectionForced {
		t.Errorf("at shutdown the client is told %v", reason)
	}
}

func TestClientCertificates(t *testing.T) {
	var settings []string
	for _, key := range []string{"ssl_options", "management.ssl", "prometheus.ssl"} {
		settings = append(settings, key+".verify = verify_peer", key+".depth = 1")
	}
	r, root := startSecured(t, settings...)
	for name, test := range map[string]struct {
		own     *certstest.Identity
		refusal string
	}{
		"trusted":           {root.Leaf("a"), ""},
		"one intermediate":  {root.Intermediate().Leaf("a"), ""},
		"two intermediates": {root.Intermediate().Intermediate().Leaf("a"), "raise ssl_options.depth"},
		"none":              {nil, "didn't provide a certificate"},
		"a stranger's":      {certstest.NewRoot(t).Leaf("a"), "unknown authority"},
		"expired":           {root.Issue(x509.Certificate{NotAfter: time.Now().Add(-time.Hour)}), "expired"},
	} {
		errs := map[string]error{"amqp/ssl": r.connectSecurely(root.Client(test.own))}
		for _, protocol := range []string{"https", "https/prometheus"} {
			_, _, errs[protocol] = get(&http.Transport{TLSClientConfig: root.Client(test.own)}, "https://"+r.address(protocol))
		}
		for protocol, err := range errs {
			if (err == nil) != (test.refusal == "") {
				t.Errorf("%s on %s: %v", name, protocol, err)
			}
		}
		r.awaitLog(test.refusal)
	}
}

func TestExternalLogin(t *testing.T) {
	r, root := startSecured(t, "ssl_options.verify = verify_peer", "ssl_options.fail_if_no_peer_cert = false",
		"auth_mechanisms.1 = EXTERNAL", "auth_mechanisms.2 = AMQPLAIN", "ssl_cert_login_from = common_name")
	external := &amqp.ExternalAuth{}
	must(t, r.connectSecurely(root.Client(root.Leaf("guest")), external))
	must(t, r.connectSecurely(root.Client(nil), external, &amqp.AMQPlainAuth{Username: "guest", Password: "guest"}))

	wantError(t, r.connectSecurely(root.Client(root.Leaf("nobody")), external), "403")
	r.awaitLog("user=nobody")

	// A client that uses what it was not offered gets no further.
	wantError(t, r.connectSecurely(root.Client(nil), &insisting{"EXTERNAL", "guest", false}), "403")
	r.awaitLog("no verified certificate")
	wantError(t, r.connectSecurely(root.Client(nil), &insisting{"PLAIN", "\x00guest\x00guest", false}), "403")
	r.awaitLog("is not offered")
}

// insisting passes for AMQPLAIN until the client library has chosen it.
type insisting struct {
	mechanism, response string
	chosen              bool
}

func (i *insisting) Response() string { return i.response }

func (i *insisting) Mechanism() string {
	if i.chosen {
		return i.mechanism
	}
	i.chosen = true
	return "AMQPLAIN"
}

func TestVersionsAndCiphers(t *testing.T) {
	const listed, unlisted = tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
	const oneCipher, gap = "ssl_options.ciphers.1 = ECDHE-ECDSA-AES256-GCM-SHA384", "ssl_options.versions.1 = tlsv1.3\nssl_options.versions.2 = tlsv1.1"
	for _, test := range []struct {
		settings        string
		version, cipher uint16
		accepted        bool
	}{
		{"", tls.VersionTLS12, unlisted, true},
		{"", tls.VersionTLS11, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA, false},
		{gap, tls.VersionTLS13, listed, true},
		{gap, tls.VersionTLS12, listed, false},
		{oneCipher, tls.VersionTLS12, listed, true},
		{oneCipher, tls.VersionTLS12, unlisted, false},
		{oneCipher, tls.VersionTLS13, listed, false},
	} {
		r, root := startSecured(t, test.settings)
		client := root.Client(nil)
		client.MinVersion, client.MaxVersion, client.CipherSuites = test.version, test.version, []uint16{test.cipher}
		if err := r.connectSecurely(client); (err == nil) != test.accepted {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestReloadingCertificates(t *testing.T) {
	root := certstest.NewRoot(t)
	issuer := root.Intermediate() // which only cacertfile has
	first, second := issuer.Leaf("first"), issuer.Leaf("second")
	expired := issuer.Issue(x509.Certificate{NotAfter: time.Now().Add(-time.Hour)})
	file := certstest.File(t, first.PEM()+first.KeyPEM())
	r := start(t, secured(file, certstest.File(t, root.PEM()+issuer.PEM())))
	open, err := amqp.DialTLS("amqps://guest:guest@"+r.address("amqp/ssl"), root.Client(nil))
	must(t, err)
	defer open.Close()

	for _, step := range []struct{ text, failure, served string }{
		{second.PEM() + first.KeyPEM(), "must be the key", "first"},
		{expired.PEM() + expired.KeyPEM(), "expired on", "first"},
		{second.PEM() + second.KeyPEM(), "", "second"},
	} {
		must(t, os.WriteFile(file, []byte(step.text), 0o600))
		if err := r.ReloadCertificates(); step.failure == "" {
			must(t, err)
		} else {
			wantError(t, err, step.failure)
		}
		for _, protocol := range []string{"amqp/ssl", "https", "https/prometheus"} {
			conn, err := tls.Dial("tcp", r.address(protocol), root.Client(nil))
			must(t, err)
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != step.served {
				t.Errorf("%s serves %s, want %s", protocol, got, step.served)
			}
			conn.Close()
		}
	}
	_, err = open.Channel()
	must(t, err)
}

func TestAMissingCertificateStopsStartUp(t *testing.T) {
	dir := t.TempDir()
	_, err := launch(t, dir, "listeners.ssl.default = 127.0.0.1:0", "ssl_options.certfile = "+dir+"/absent.pem")
	wantError(t, err, "ssl_options.certfile: open ")
	startIn(t, dir) // the failed start has let go of the directory
}
