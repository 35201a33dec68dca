package amqp_test

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/node"
	"github.com/warren/warren/internal/vfs"
)

func TestCoreVersionIsThreePlainIntegers(t *testing.T) {
	t.Parallel()
	properties := connect(t).conn.Properties
	equal(t, "product", properties["product"], "RabbitMQ")
	version, _ := properties["version"].(string)
	equal(t, version+" is a 4.x of three numbers", regexp.MustCompile(`^4\.\d+\.\d+$`).MatchString(version), true)
}

func TestWarrenNamesItselfWherePeopleLook(t *testing.T) {
	t.Parallel()
	properties := startServer(t, "cluster_name = north").connect(t).conn.Properties
	for _, name := range []string{"information", "platform"} {
		value, _ := properties[name].(string)
		equal(t, name+" begins with Warren", strings.HasPrefix(value, "Warren "), true)
	}
	equal(t, "cluster name", properties["cluster_name"], "north")
}

// distantConn claims that its peer is on another machine.
type distantConn struct{ net.Conn }

func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1234} }

func (s *server) fromAfar() endpoint {
	return s.serveThrough(func(conn net.Conn) (net.Conn, error) { return distantConn{conn}, nil })
}

func (e endpoint) expectLoginRefused(t *testing.T, user, password string) {
	t.Helper()
	w := e.dialWire(t)
	w.startOk(clientProperties, "PLAIN", plainResponse(user, password))
	w.expectConnectionError(refused(amqp.AccessRefused, noMethod, "Login was refused"))
}

func TestGuestLogsInFromLoopbackOnly(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	s.fromAfar().expectLoginRefused(t, "guest", "guest")
	s.expectLogged(1, "192.0.2.1", "localhost", "loopback_users")
	s.openWire(t)
	startServer(t, "loopback_users = none").fromAfar().openWire(t)
}

func TestVariablesReplaceGuestOnFirstStartOnly(t *testing.T) {
	t.Parallel()
	variables := map[string]string{"RABBITMQ_DEFAULT_USER": "app", "RABBITMQ_DEFAULT_PASS": "s3cret", "RABBITMQ_DEFAULT_VHOST": "shop"}
	s := startServerOn(t, vfs.NewMem(), configured(t, variables))
	equal(t, "who logs in where", []string{s.Username, s.Password, s.Vhost}, []string{"app", "s3cret", "shop"})
	s.fromAfar().connect(t).queueHolding("m")
	s.expectLoginRefused(t, "guest", "guest")
	w := s.dialWire(t)
	w.login(clientProperties)
	w.tune(defaultTuning)
	w.open("/")
	w.expectConnectionError(refused(amqp.NotAllowed, connectionOpen, "not found"))
	w.call(0, connectionCloseOk)

	s.options = configured(t, nil)
	later := s.restart()
	later.expectLoginRefused(t, "guest", "guest")
	later.Username, later.Password, later.Vhost = "app", "s3cret", "shop"
	later.openWire(t)
	equal(t, "log lines with the password", len(s.log.matching("s3cret")), 0)
}

func TestExtUpdateSecret(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.conn.UpdateSecret(broker.Password, "routine refresh"))
	c.expectOpen()
}

func TestShutdownSendsConfirmsAndThenClose320(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	q := c.queue(nil)
	must(t, c.Confirm(false))
	confirm, err := c.PublishWithDeferredConfirm("", q, false, false, persistent(text("m")))
	must(t, err)
	c.expectOpen()
	s = s.restart()
	c.expectConnectionError(nil, refused(amqp.ConnectionForced, noMethod, "shutdown"))
	equal(t, "confirmed", confirm.Wait(), true)
	s.connect(t).expectMessages(q, "m")
}

func TestShutdownUnderLoadKeepsAllThatWasConfirmed(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	c := s.connect(t)
	kept, busy := c.queue(nil), c.queue(nil)
	var load sync.WaitGroup
	for range 20 {
		sub := c.newConnection().consume(busy)
		load.Go(func() {
			for d := range sub.deliveries {
				_ = d.Nack(false, true) // fails once the broker has gone
			}
		})
	}
	c.store(busy, "a", "b", "c")
	must(t, c.Confirm(false))
	confirmed := 0
	load.Go(func() {
		for {
			confirm, err := c.PublishWithDeferredConfirm("", kept, false, false, persistent(text(strconv.Itoa(confirmed))))
			if err != nil || !confirm.Wait() {
				return
			}
			confirmed++
		}
	})
	eventually(t, "the load is running", func() bool { return s.stats(kept).Ready.Messages > 20 }, true)
	after := s.restart().connect(t)
	load.Wait()
	if got := after.queueState(kept).Messages; got < confirmed || got > confirmed+1 {
		t.Fatalf("%d messages are left of %d confirmed", got, confirmed)
	}
	after.expectMessages(busy, "a", "b", "c")
}

func TestShutdownDoesNotWaitForClientsThatNeverAnswer(t *testing.T) {
	t.Parallel()
	s := startServer(t, "handshake_timeout = 3600000")
	mute, opened := s.dialWire(t), s.openWire(t)
	mute.write([]byte(protocolHeader))
	mute.expect(0, connectionStart)
	must(t, s.node.Close())
	for _, w := range []*wire{mute, opened} {
		w.expectConnectionError(refused(amqp.ConnectionForced, noMethod, "shutdown"))
		w.expectHangUp()
	}
}

func TestStartFailsWithOneLineOfCauseAndRemedy(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	samePort := s.options
	samePort.Disk, samePort.Config.Listeners = vfs.NewMem(), []string{fmt.Sprint("127.0.0.1:", s.Port)}
	for name, tc := range map[string]struct {
		options node.Options
		words   []string
	}{
		"taken port":       {samePort, []string{strconv.Itoa(s.Port), "in use", "RABBITMQ_NODE_PORT"}},
		"locked directory": {s.options, []string{"data directory", "in use", "--data"}},
	} {
		_, err := node.Start(tc.options)
		if err == nil || !containsAll(err.Error(), tc.words...) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with %q", name, err, tc.words)
		}
	}
	s.openWire(t)
	startServerOn(t, samePort.Disk.(*vfs.Mem), s.options) // the failed start has let go of its directory
}
