package main

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// process is a Warren that the yardstick has started on a directory of its own.
type process struct {
	broker
	binary, dir string
	cmd         *exec.Cmd
}

func startProcess(binary string) *process {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	address := l.Addr().String()
	check(l.Close())
	p := &process{broker: broker{name: "warren", url: "amqp://guest:guest@" + address + "/"}, binary: binary, dir: must(os.MkdirTemp("", "yardstick"))}
	settings := "listeners.tcp.1 = " + address + "\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = 0\nprometheus.tcp.port = 0\nlog.console.level = error\n"
	check(os.WriteFile(filepath.Join(p.dir, "conf"), []byte(settings), 0o600))
	p.start()
	return p
}

// start returns how long it took until a client could log in.
func (p *process) start() time.Duration {
	began := time.Now()
	p.cmd = exec.Command(p.binary, "serve", "--data", filepath.Join(p.dir, "data"), "--config", filepath.Join(p.dir, "conf"))
	p.cmd.Stderr = os.Stderr
	check(p.cmd.Start())
	p.pid = p.cmd.Process.Pid
	for address := strings.Trim(p.url[strings.IndexByte(p.url, '@'):], "@/"); ; time.Sleep(time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			check(conn.Close())
			break
		}
		if time.Since(began) > time.Minute {
			fail("the broker does not listen")
		}
	}
	dial(p.url, 4<<10).hangUp()
	return time.Since(began)
}

func (p *process) kill() {
	check(p.cmd.Process.Kill())
	_ = p.cmd.Wait()
}

func (p *process) remove() {
	p.kill()
	check(os.RemoveAll(p.dir))
}

// statusMB returns a field of /proc/PID/status: VmRSS for the resident memory, VmHWM for its peak.
func (b broker) statusMB(field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", b.pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

func (p *process) diskMB() (total float64) {
	check(filepath.WalkDir(p.dir, func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil { // a file may go while it is being counted
			total += float64(info.Size()) / (1 << 20)
		}
		return nil
	}))
	return total
}
