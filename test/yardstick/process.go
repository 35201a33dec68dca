package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/warren/warren/internal/load"
)

// process is a Warren that the yardstick has started on a directory of its own.
type process struct {
	broker
	secure      load.Broker // its TLS listener, if it has one
	binary, dir string
	cmd         *exec.Cmd
}

// withProcess runs a job on a new broker, and removes that again.
func withProcess(binary string, secure bool, job func(*process)) {
	p := &process{binary: binary, dir: must(os.MkdirTemp("", "yardstick"))}
	defer os.RemoveAll(p.dir)
	addresses := freeAddresses(2)
	settings := "listeners.tcp.1 = " + addresses[0] + "\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = 0\nprometheus.tcp.port = 0\nlog.console.level = error\n"
	if secure {
		identity := filepath.Join(p.dir, "identity.pem")
		p.secure = must(load.ParseURL("amqps://" + addresses[1]))
		p.secure.TLS = selfSigned(identity)
		settings += fmt.Sprintf("listeners.ssl.1 = %s\nssl_options.certfile = %s\nssl_options.keyfile = %[2]s\n", addresses[1], identity)
	}
	check(os.WriteFile(filepath.Join(p.dir, "conf"), []byte(settings), 0o600))
	broker{Broker: must(load.ParseURL("amqp://" + addresses[0])), ctx: context.Background()}.within(func(b broker) {
		p.broker = b
		defer p.kill()
		p.start()
		job(p)
	})
}

func freeAddresses(count int) (addresses []string) {
	for range count {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	return addresses
}

// selfSigned writes a certificate for 127.0.0.1 with its key, and returns the settings of a client that trusts it.
func selfSigned(path string) *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	check(os.WriteFile(path, append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}), certificate...), 0o600))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: trusted}
}

// start returns how long it took until a client could log in.
func (p *process) start() time.Duration {
	began := time.Now()
	cmd := exec.Command(p.binary, "serve", "--data", filepath.Join(p.dir, "data"), "--config", filepath.Join(p.dir, "conf"))
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, endWithParent()
	check(cmd.Start())
	p.cmd, p.pid = cmd, cmd.Process.Pid
	poll("the broker lets a client in", func() bool {
		c, err := p.Dial(p.ctx)
		return err == nil && c.Close() == nil
	})
	return time.Since(began)
}

func (p *process) kill() {
	if p.cmd != nil {
		check(p.cmd.Process.Kill())
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}

// files returns the paths of those in the data directory that match a pattern.
func (p *process) files(pattern string) []string {
	return must(filepath.Glob(filepath.Join(p.dir, "data", pattern)))
}

func (p *process) diskMB(pattern string) (total float64) {
	for _, path := range p.files(pattern) {
		if info, err := os.Stat(path); err == nil { // a file may go while it is being counted
			total += float64(info.Size()) / (1 << 20)
		}
	}
	return total
}
