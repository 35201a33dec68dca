package ops

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

func TestMigrateOverTLS(t *testing.T) {
	old, here, _ := twoBrokers(t)
	user := old.addUser("administrator")
	old.addQueues("orders")
	old.publish("", "orders", "a")
	behind, err := url.Parse(old.broker.httpURL)
	must(t, err)
	api := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(behind))
	defer api.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}), 0o600))
	secure, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: api.TLS.Certificates})
	must(t, err)
	defer secure.Close()
	plain, err := net.Dial("tcp", old.broker.node.Addrs[0].String())
	must(t, err)
	defer plain.Close()
	go func() {
		if conn, err := secure.Accept(); err == nil {
			defer conn.Close()
			go func() { _, _ = io.Copy(plain, conn) }()
			_, _ = io.Copy(conn, plain)
		}
	}()

	migrate := fmt.Sprintf("warren migrate --from https://%s:%s@%v", user.login, user.secret, api.Listener.Addr())
	here.fails(69, migrate).says("certificate")
	here.fails(69, migrate, "--from-tls-ca-cert-file", authority).says("no amqps listener")
	here.run(migrate, "--from-tls-ca-cert-file", authority, "--from-amqp", "amqps://"+secure.Addr().String())
	here.holds("orders", "a")
}

// Behind a port mapping, the port that the source reports may well be Warren's own.
func TestMigrateNoticesAnotherBrokerAtTheReportedPort(t *testing.T) {
	old, here, _ := twoBrokers(t)
	old.addQueues("orders")
	old.publish("", "orders", "a")
	for _, identity := range [][2]string{{"rabbit@elsewhere", "Warren"}, {here.broker.node.Admin.ClusterName(), "RabbitMQ"}} {
		from := inFrontOf(old, func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			if r.URL.Path == "/api/overview" {
				fmt.Fprintf(w, `{"cluster_name":%q,"product_name":%q,"listeners":[{"protocol":"amqp","port":%d}]}`,
					identity[0], identity[1], here.broker.node.Addrs[0].(*net.TCPAddr).Port)
			}
			return r.URL.Path == "/api/overview"
		})
		here.fails(69, "warren migrate --from", from).says("--from-amqp")
		old.remove("/users/$u")
	}
}
