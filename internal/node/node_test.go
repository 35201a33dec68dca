package node_test

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/control"
)

func TestTheDefaultUser(t *testing.T) {
	r := start(t, "default_user = app", "default_pass = secret", "default_user_tags.monitoring = true",
		"default_permissions.configure = ^app", "password_hashing_module = rabbit_password_hashing_sha512")
	wantError(t, r.logIn("guest:guest"), "403")
	if u := catalog.Find(r.Broker.Catalog, &catalog.User{Name: "app"}); strings.Join(u.Tags, " ") != "monitoring" || u.HashingAlgorithm != broker.SHA512 {
		t.Errorf("the user has the tags %v and is hashed by %s", u.Tags, u.HashingAlgorithm)
	}
	conn, err := amqp.Dial("amqp://app:secret@" + r.address("amqp"))
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.ExchangeDeclare("app.events", "topic", true, false, false, false, nil))
	wantError(t, ch.ExchangeDeclare("other", "topic", true, false, false, false, nil), "403")
}

func TestManagementSettingsReachTheAPI(t *testing.T) {
	r := start(t, "management.path_prefix = /mq/", "management.hsts.policy = max-age=60")
	header, _ := wantStatus(t, "http://guest:guest@"+r.address("http")+"/mq/api/overview", http.StatusOK)
	if got := header.Get("Strict-Transport-Security"); got != "max-age=60" {
		t.Errorf("Strict-Transport-Security is %q", got)
	}
}

func TestTheControlSocketNeedsNoLogin(t *testing.T) {
	dir := t.TempDir()
	startIn(t, dir)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return control.Dial(ctx, dir) }
	// A second broker on the directory must not take the first one's socket.
	_, err := launch(t, dir)
	wantError(t, err, "in use by another")
	response, body, err := get(&http.Transport{DialContext: dial}, "http://localhost/api/users")
	must(t, err)
	if !strings.Contains(body, `"guest"`) {
		t.Errorf("%s: %s", response.Status, body)
	}
}

func TestHTTPClientsCountAgainstTheLimit(t *testing.T) {
	r := start(t, "connection_max = 1")
	idle, err := net.Dial("tcp", r.address("http"))
	must(t, err)
	r.awaitConnections(1)
	if r.logIn("guest:guest") == nil {
		t.Error("a connection beyond the limit was let in")
	}
	idle.Close()
	r.awaitConnections(0)
	must(t, r.logIn("guest:guest"))
}

func (r *running) awaitConnections(n int) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); r.Usage().Connections != n; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%d connections, want %d", r.Usage().Connections, n)
		}
	}
}

func TestDefinitionsAtStart(t *testing.T) {
	data, definitions := t.TempDir(), t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(definitions, name), []byte(text), 0o600)) }
	write("1-access.json", `{"permissions":[{"user":"app","vhost":"/","configure":".*","write":".*","read":".*"}]}`)
	write("2-users.json", `{"users":[{"name":"app","password":"secret","tags":[]}]}`)
	write("README.md", "not definitions")
	settings := []string{"load_definitions = " + definitions, "definitions.skip_if_unchanged = true"}

	_, err := launch(t, data, "load_definitions = "+definitions+"/absent.json")
	wantError(t, err, "read the definitions")
	r := startIn(t, data, settings...)
	must(t, r.logIn("app:secret"))
	wantError(t, r.logIn("guest:guest"), "403")

	// restartWithoutUser reports whether the restart brought the user back.
	restartWithoutUser := func(settings ...string) bool {
		_, err := r.Broker.Undefine((&catalog.User{Name: "app"}).Key())
		must(t, err)
		must(t, r.Close())
		r = startIn(t, data, settings...)
		return r.logIn("app:secret") == nil
	}
	if restartWithoutUser(settings...) {
		t.Error("unchanged definitions were imported again")
	}
	r.awaitLog("there is no user")
	write("3-more.json", `{}`)
	if !restartWithoutUser(settings...) {
		t.Error("changed definitions were skipped")
	}
	if !restartWithoutUser(settings[0]) {
		t.Error("definitions were skipped without skip_if_unchanged")
	}

	must(t, r.Close())
	write("3-more.json", `{"queues":`)
	_, err = launch(t, data, settings...)
	wantError(t, err, "import the definitions in "+definitions)
}
