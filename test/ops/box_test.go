package ops

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait.
const patience = 20 * time.Second

// password is the password of every user that the tests create.
const password = "correct-horse"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s = %#v, want %#v", what, got, want)
	}
}

// eventually repeats check until it returns nil.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	if err := poll(patience, check); err != nil {
		t.Fatalf("after %v: %v", patience, err)
	}
}

// poll repeats check until it returns nil or the time is up, and returns its last result.
func poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func receive[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatalf("no %s after %v", what, patience)
		panic("unreachable")
	}
}

func random() string {
	var b [6]byte
	_, _ = rand.Read(b[:])
	return hex.EncodeToString(b[:])
}

// A box is one test's corner of the broker: a vhost name and a user name of its own, written $v
// and $u in paths, bodies, expectations and command lines. Both are deleted when the test ends.
// A box acts as guest, on the shared broker, unless it came from as or addUser.
type box struct {
	t             *testing.T
	broker        *broker
	vhost, user   string
	login, secret string
}

// reserve returns a box whose vhost and user do not exist yet.
func reserve(t *testing.T) box {
	t.Helper()
	return reserveNamed(t, "v-"+random(), "u-"+random())
}

func reserveNamed(t *testing.T, vhost, user string) box {
	t.Helper()
	b := box{t: t, broker: shared, vhost: vhost, user: user, login: "guest", secret: "guest"}
	b.deleteLater("/users/$u")
	b.deleteLater("/vhosts/$v")
	return b
}

// newBox returns a box whose vhost exists.
func newBox(t *testing.T) box {
	t.Helper()
	b := reserve(t)
	b.create("/vhosts/$v", `{}`)
	return b
}

// parallelBox marks the test as parallel and returns a new box.
func parallelBox(t *testing.T) box {
	t.Helper()
	t.Parallel()
	return newBox(t)
}

func (b box) deleteLater(path string) {
	b.t.Cleanup(func() { _, _ = b.send("DELETE "+path, "") })
}

func (b box) as(login, secret string) box {
	b.login, b.secret = login, secret
	return b
}

// addUser creates $u with all permissions in $v and returns a box that acts as that user.
func (b box) addUser(tags string) box {
	b.t.Helper()
	b.create("/users/$u", fmt.Sprintf(`{"password":%q,"tags":%q}`, password, tags))
	b.permit(".*", ".*", ".*")
	return b.as(b.user, password)
}

// permit sets the permissions of $u in $v.
func (b box) permit(configure, write, read string) {
	b.t.Helper()
	r := b.do("PUT /permissions/$v/$u", fmt.Sprintf(`{"configure":%q,"write":%q,"read":%q}`, configure, write, read))
	if r.status != 201 && r.status != 204 {
		b.t.Fatal(r)
	}
}

func (b box) expand(s string) string {
	return strings.NewReplacer("$v", b.vhost, "$u", b.user).Replace(s)
}
