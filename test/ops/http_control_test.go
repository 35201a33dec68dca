package ops

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestHTTPOnlyAdministratorsControl(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("monitoring,policymaker")
	b.update("/vhost-limits/$v/max-queues", `{"value":5}`)
	const policy = `{"pattern":"","definition":{"max-length":1}}`
	b.create("/operator-policies/$v/p", policy)
	for request, body := range map[string]string{
		"GET /warren/status": "", "GET /warren/plugins": "", "GET /warren/backup": "", "POST /warren/stop": "",
		"PUT /warren/plugins/rabbitmq_management": `{"enabled":false}`,
		"PUT /warren/memory-limit":                `{"bytes":1}`,
		"PUT /warren/disk-free-limit":             `{"relative":999}`,
		"PUT /warren/log-level":                   `{"level":"none"}`,
		"POST /warren/authenticate":               `{"username":"guest","password":"guest"}`,
		"PATCH /warren/users/$u":                  `{"tags":"administrator"}`,
		"GET /users/$u":                           "", "DELETE /users/$u": "", "GET /users/without-permissions": "", "GET /auth/hash_password/x": "",
		"POST /users/bulk-delete": `{"users":["$u"]}`,
		"DELETE /vhosts/$v":       "", "POST /vhosts/$v/deletion/protection": "", "DELETE /reset": "",
		"GET /definitions/$v": "", "POST /definitions/$v": newQueue,
		"PUT /permissions/$v/$u":       `{"configure":"","write":"","read":""}`,
		"PUT /topic-permissions/$v/$u": `{"exchange":"x","write":"","read":""}`,
		"DELETE /permissions/$v/$u":    "", "DELETE /topic-permissions/$v/$u": "", "DELETE /connections/username/guest": "",
		"PUT /cluster-name":                   `{"name":"x"}`,
		"PUT /global-parameters/cluster_name": `{"value":"x"}`,
		"PUT /user-limits/$u/max-channels":    `{"value":1}`,
		"DELETE /vhost-limits/$v/max-queues":  "", "DELETE /operator-policies/$v/p": "",
		// Parameters are no way around an operator's caps.
		"PUT /parameters/vhost-limits/$v/limits":    `{"value":{}}`,
		"PUT /parameters/operator_policy/$v/p":      `{"value":` + policy + `}`,
		"DELETE /parameters/vhost-limits/$v/limits": "", "DELETE /parameters/operator_policy/$v/p": "",
	} {
		user.expect(401, request, body)
	}
}

func TestHTTPUsersSeeTheirOwn(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.addQueues("hidden")
	b.publish("", "hidden", "1")
	theirs := "/connections/" + url.PathEscape(b.get("/connections").text(0, "name"))
	b.vhost = "own"
	b.create("/vhosts/$v", "")
	user := b.addUser("management")
	closed := user.dial().NotifyClose(make(chan *amqp.Error, 1))
	user.get("/overview").is(`{"object_totals":{"queues":0,"connections":1,"channels":0},"queue_totals":{"messages":0},"message_stats":{"publish":0}}`)
	b.get("/overview").is(`{"object_totals":{"queues":1,"connections":2,"channels":1},"queue_totals":{"messages":1},
		"message_stats":{"publish":1,"confirm":1},"churn_rates":{"connection_created":2}}`)
	user.get("/connections").hasOnly(`{"user":"$u"}`)
	user.get("/channels").is(`[]`)
	user.get("/bindings").is(`[]`)
	for _, request := range []string{"GET " + theirs, "GET " + theirs + "/channels", "DELETE " + theirs, "GET /connections/username/guest"} {
		user.expect(401, request, "")
	}
	user.remove("/connections/username/$u")
	equal(t, "close code", replyCode(receive(t, "connection.close", closed)), amqp.ConnectionForced)
}

func TestHTTPPatchAndCreateOnly(t *testing.T) {
	b := parallelBox(t)
	user := b.addUser("management")
	b.with("PUT /users/$u", `{"tags":""}`, "If-None-Match", "*").hasStatus(412)
	b.with("PUT /vhosts/$v", "", "If-None-Match", "*").hasStatus(412)
	b.expect(204, "PATCH /warren/users/$u", `{"tags":"monitoring"}`)
	user.get("/whoami").is(`{"tags":["monitoring"]}`)
	b.expect(204, "PATCH /warren/users/$u", `{"password":"new"}`)
	b.as(b.user, "new").get("/whoami").is(`{"tags":["monitoring"]}`)
	b.expect(200, "POST /warren/authenticate", `{"username":"$u","password":"new"}`).is(`{"authenticated":true}`)
	b.expect(200, "POST /warren/authenticate", `{"username":"$u","password":"`+password+`"}`).is(`{"authenticated":false}`)
	b.expect(404, "PATCH /warren/users/$u-not", `{"tags":""}`)
}

func TestHTTPDiskLimitRaisesAlarm(t *testing.T) {
	t.Parallel()
	b := ownBroker(t)
	b.expect(400, "PUT /warren/memory-limit", `{"relative":2}`)
	b.update("/warren/disk-free-limit", `{"bytes":4000000000000000000}`)
	b.await("/warren/status", `{"alarms":["disk"]}`)
	b.expect(503, "GET /health/checks/alarms", "").is(`{"status":"failed","alarms":[{"resource":"disk"}]}`)
	b.update("/warren/disk-free-limit", `{"bytes":0}`)
	b.await("/health/checks/alarms", `{"status":"ok"}`)
}

func TestHTTPBackupOpensAsABroker(t *testing.T) {
	t.Parallel()
	b, dir := ownBroker(t), t.TempDir()
	b.addQueues("q")
	must(t, confirm(b.channel(), "", "q", amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte("kept")}))
	archive := tar.NewReader(bytes.NewReader(b.get("/warren/backup").body))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		must(t, err)
		contents, err := io.ReadAll(archive)
		must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, header.Name), contents, 0o600)))
	}
	ownBrokerIn(t, dir).holds("q", "kept")
}
