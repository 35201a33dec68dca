//go:build unix

package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warren/warren/internal/certs/certstest"
)

func TestServeUnderAServiceManager(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "serve") // short enough for a socket's address
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	in := func(name string) string { return filepath.Join(dir, name) }

	systemd, err := net.ListenPacket("unixgram", in("notify"))
	check(err)
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", in("notify"))
	awaitState := func(want string) {
		t.Helper()
		state := make([]byte, 64)
		check(systemd.SetDeadline(time.Now().Add(time.Minute)))
		if n, _, err := systemd.ReadFrom(state); string(state[:n]) != want {
			t.Fatalf("systemd is told %q, %v; want %s", state[:n], err, want)
		}
	}

	server := certstest.NewRoot(t).Leaf("server")
	check(os.WriteFile(in("enabled_plugins"), []byte("[]."), 0o600))
	check(os.WriteFile(in("rabbitmq.conf"), fmt.Appendf(nil,
		"listeners.tcp = none\nlisteners.ssl.1 = 127.0.0.1:0\nssl_options.certfile = %s\nlog.file = %s\nlog.file.formatter = json\n",
		certstest.File(t, server.PEM()+server.KeyPEM()), in("log")), 0o600))
	variables := map[string]string{"RABBITMQ_PID_FILE": in("pid"), "RABBITMQ_ENABLED_PLUGINS_FILE": in("enabled_plugins")}

	console, stderr, err := os.Pipe()
	check(err)
	defer console.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() {
		defer stderr.Close()
		p := Process{Getenv: func(name string) string { return variables[name] }, Stdout: io.Discard, Stderr: stderr}
		done <- serve(ctx, p, in("data"), in("rabbitmq.conf"))
	}()
	awaitState("READY=1")
	if pid, err := os.ReadFile(in("pid")); string(pid) != fmt.Sprint(os.Getpid()) {
		t.Fatalf("the pid file has %q, %v", pid, err)
	}

	check(os.Rename(in("log"), in("log.1")))
	check(syscall.Kill(os.Getpid(), syscall.SIGHUP))
	check(console.SetDeadline(time.Now().Add(time.Minute)))
	for lines := bufio.NewScanner(console); lines.Scan() && !strings.Contains(lines.Text(), "reloaded"); {
	}
	stop()
	awaitState("STOPPING=1")
	check(<-done)
	if log, err := os.ReadFile(in("log")); !strings.Contains(string(log), `"msg":"reloaded the certificates"`) {
		t.Errorf("after SIGHUP the new log file has %q, %v", log, err)
	}
	if _, err := os.Stat(in("pid")); err == nil {
		t.Error("the pid file outlives the broker")
	}
}
