package cluster_test

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// namespace is a network namespace with no name, which only one thread holds.
// So it goes with the test, however that ends. A nil one is the machine's own.
type namespace struct {
	work   chan func()
	thread int
}

func newNamespace(t testing.TB) *namespace {
	ns, made := &namespace{work: make(chan func())}, make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		ns.thread = unix.Gettid()
		err := unix.Unshare(unix.CLONE_NEWNET)
		if made <- err; err == nil {
			for f := range ns.work {
				f()
			}
		}
	}()
	if err := <-made; err != nil {
		t.Skipf("this needs the right to make network namespaces (CAP_SYS_ADMIN): %v", err)
	}
	t.Cleanup(func() { close(ns.work) })
	return ns
}

// do runs f, whose sockets and processes then belong to the namespace.
func (ns *namespace) do(f func()) {
	if ns == nil {
		f()
		return
	}
	done := make(chan struct{})
	ns.work <- func() {
		defer close(done)
		f()
	}
	<-done
}

// ip runs commands of ip(8), one a line.
func (ns *namespace) ip(format string, args ...any) (err error) {
	commands := fmt.Sprintf(format, args...)
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(commands)
	if ns == nil {
		return errors.New("the machine's own network is not for tests to change")
	}
	ns.do(func() {
		if output, failure := cmd.CombinedOutput(); failure != nil {
			err = fmt.Errorf("ip %s: %w: %s", commands, failure, output)
		}
	})
	return err
}

// lan is a switch with a namespace for each node. Clients are on the switch itself.
type lan struct {
	hub   *namespace
	nodes []*namespace
}

func lanHost(node int) string { return fmt.Sprint("198.51.100.", 10+node) }

func newLAN(t testing.TB, size int) lan {
	l := lan{hub: newNamespace(t)}
	if err := l.hub.ip("link add switch up type bridge\naddress add 198.51.100.1/24 dev switch\nlink add probe type veth"); err != nil {
		t.Skipf("this needs ip(8), and a kernel with bridges and veth: %v", err)
	}
	for node := range size {
		ns := newNamespace(t)
		l.nodes = append(l.nodes, ns)
		must(t, l.hub.ip("link add port%d up master switch type veth peer name eth0 netns %d", node, ns.thread))
		must(t, ns.ip("link set lo up\nlink set eth0 up\naddress add %s/24 dev eth0", lanHost(node)))
	}
	return l
}

// block addresses one node's packets for another to nobody, so that they vanish with no error.
func (l lan) block(from, to int) error {
	return l.nodes[from].ip("neighbour replace %s lladdr 02:00:00:00:00:00 dev eth0 nud permanent", lanHost(to))
}

func (l lan) unblock(from int) error {
	return l.nodes[from].ip("neighbour flush dev eth0 nud permanent")
}
