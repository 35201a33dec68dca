package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/internal/cli"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cluster"
)

// TestMain lets this binary be the nodes too, so that -race covers them.
func TestMain(m *testing.M) {
	if os.Args[0] == "warren" {
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		os.Exit(cli.Run(ctx, cli.Process{Args: os.Args, Getenv: os.Getenv, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
	}
	m.Run()
}

// process is one node. Its fields may be changed while it is down.
type process struct {
	ns                        *namespace
	amqp, http, mqtt, cluster string // addresses
	data, log                 string // paths
	secret                    string
	single                    bool // it has no cluster settings

	cmd    *exec.Cmd // nil while it is down
	exited chan struct{}
}

// processes is a fleet of three real nodes.
type processes struct {
	t        testing.TB
	lan      lan // zero on loopback
	nodes    []*process
	settings string
}

// onLoopback gives each node an address of its own, so that nothing takes its ports while it is down.
func onLoopback(t testing.TB) *processes {
	subnet := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(250), rand.IntN(250))
	return newProcesses(t, lan{nodes: make([]*namespace, 3)}, func(node int) string { return fmt.Sprint(subnet, 10+node) })
}

func inNamespaces(t testing.TB) *processes { return newProcesses(t, newLAN(t, 3), lanHost) }

func newProcesses(t testing.TB, l lan, host func(node int) string) *processes {
	ps, logs := &processes{t: t, lan: l, settings: "loopback_users = none"}, t.ArtifactDir()
	for node, ns := range l.nodes {
		p := &process{ns: ns, data: t.TempDir(), log: filepath.Join(logs, fmt.Sprintf("node-%d.log", node)), secret: secret}
		for _, address := range []*string{&p.amqp, &p.http, &p.mqtt, &p.cluster} {
			var free net.Listener
			var err error
			ns.do(func() { free, err = net.Listen("tcp", host(node)+":0") })
			must(t, err)
			defer free.Close()
			*address = free.Addr().String()
		}
		ps.nodes = append(ps.nodes, p)
	}
	t.Cleanup(func() {
		for node := range ps.nodes {
			ps.kill(node)
			log := ps.logOf(node)
			if strings.Contains(log, "DATA RACE") || strings.Contains(log, "\ngoroutine ") || strings.Contains(log, secret) {
				t.Errorf("node %d has raced, panicked or logged its secret:\n%s", node, log)
			} else if t.Failed() {
				t.Logf("the end of node %d's log (-artifacts keeps it all):\n%s", node, log[max(0, len(log)-2000):])
			}
		}
	})
	return ps
}

// started starts all the nodes, and returns their leader and a follower.
func (ps *processes) started() (leader, follower int) {
	for node := range ps.nodes {
		ps.start(node)
	}
	return ps.whole()
}

func (ps *processes) whole() (leader, follower int) {
	ps.t.Helper()
	leader, err := awaitWhole(ps, upTo(len(ps.nodes)))
	must(ps.t, err)
	return leader, (leader + 1) % len(ps.nodes)
}

func (ps *processes) writeSettings(p *process) (path string) {
	bound := func(address string) string { // in a namespace, on its loopback too
		if _, port, _ := net.SplitHostPort(address); p.ns != nil {
			return "0.0.0.0:" + port
		}
		return address
	}
	host, port, _ := net.SplitHostPort(bound(p.http))
	lines := []string{
		"listeners.tcp.default = " + bound(p.amqp), "mqtt.listeners.tcp.default = " + bound(p.mqtt),
		"management.tcp.ip = " + host, "management.tcp.port = " + port,
		quickLogins, ps.settings,
	}
	if !p.single {
		lines = append(lines, "cluster.address = "+p.cluster)
		for i, peer := range ps.nodes {
			lines = append(lines, fmt.Sprintf("cluster.peers.%d = %s", i, peer.cluster))
		}
	}
	must(ps.t, os.WriteFile(p.log+".conf", []byte(strings.Join(lines, "\n")), 0o600))
	must(ps.t, os.WriteFile(p.log+".plugins", []byte("[rabbitmq_management,rabbitmq_mqtt]."), 0o600))
	return p.log + ".conf"
}

func (ps *processes) start(node int) {
	p := ps.nodes[node]
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(ps.t, err)
	defer log.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"warren", "serve", "--config", ps.writeSettings(p), "--data", p.data}, Stdout: log, Stderr: log,
		Env:         []string{"WARREN_CLUSTER_SECRET=" + p.secret, "RABBITMQ_ENABLED_PLUGINS_FILE=" + p.log + ".plugins", "GORACE=atexit_sleep_ms=0"},
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	p.ns.do(func() { err = cmd.Start() })
	must(ps.t, err)
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // awaitExit tells how it ended
	}()
}

func (ps *processes) signal(node int, s syscall.Signal) {
	if err := ps.nodes[node].cmd.Process.Signal(s); errors.Is(err, os.ErrProcessDone) {
		ps.t.Errorf("node %d has exited by itself", node)
	}
}

func (ps *processes) awaitExit(node int) (code int) {
	ps.t.Helper()
	p := ps.nodes[node]
	select {
	case <-p.exited:
	case <-time.After(patience):
		ps.t.Errorf("node %d does not exit", node)
		ps.signal(node, syscall.SIGQUIT)
		<-p.exited
	}
	code, p.cmd = p.cmd.ProcessState.ExitCode(), nil
	return code
}

func (ps *processes) kill(node int) {
	if ps.nodes[node].cmd != nil {
		ps.signal(node, syscall.SIGKILL)
		ps.awaitExit(node)
	}
}

func (ps *processes) stop(node int) {
	ps.signal(node, syscall.SIGTERM)
	if code := ps.awaitExit(node); code != 0 {
		ps.t.Errorf("node %d exits with %d", node, code)
	}
}

func (ps *processes) wipe(node int) { ps.nodes[node].data = ps.t.TempDir() }

func (ps *processes) block(from, to int) { must(ps.t, ps.lan.block(from, to)) }

func (ps *processes) unblockAll() {
	for node := range ps.nodes {
		must(ps.t, ps.lan.unblock(node))
	}
}

func (ps *processes) address(node int) string { return ps.nodes[node].cluster }

func (ps *processes) dial(node int) (net.Conn, error) {
	return dialFrom(ps.lan.hub, ps.nodes[node].amqp)
}

func dialFrom(ns *namespace, address string) (conn net.Conn, err error) {
	ns.do(func() { conn, err = net.DialTimeout("tcp", address, patience) })
	return conn, err
}

func (ps *processes) logOf(node int) string {
	log, _ := os.ReadFile(ps.nodes[node].log) // there is none before its first start
	return string(log)
}

// command runs `warren` with a node's data directory.
func (ps *processes) command(node int, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var out strings.Builder
	if code := cli.Run(ctx, cli.Process{
		Args: append([]string{"warren"}, args...), Stdin: strings.NewReader(""), Stdout: &out, Stderr: &out,
		Getenv: func(name string) string { return map[string]string{"WARREN_DATA": ps.nodes[node].data}[name] },
	}); code != 0 {
		return fmt.Errorf("warren %s exits with %d: %s", strings.Join(args, " "), code, &out)
	}
	return nil
}

func (ps *processes) transfer(leader, to int) error {
	return ps.command(leader, "cluster", "transfer", ps.address(to))
}

func (ps *processes) status(node int) (status cluster.Status) {
	ctx, cancel := context.WithTimeout(context.Background(), long)
	defer cancel()
	api, err := (&client.Target{Data: ps.nodes[node].data, Getenv: func(string) string { return "" }}).Open()
	must(ps.t, err)
	defer api.Close()
	if err := api.Get(ctx, "/warren/cluster", &status); err != nil {
		status.Problem = err.Error()
	}
	return status
}
