package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/load"
)

// broker is a running broker on this machine.
type broker struct {
	load.Broker
	ctx  context.Context // cuts its clients' connections
	name string
	pid  int
}

func (b broker) proc(file string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", b.pid, file))))
}

// procNumber returns the number after "name:" in one of the process's files.
func (b broker) procNumber(file, name string) float64 {
	_, rest, _ := strings.Cut(b.proc(file), "\n"+name+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64))
}

// cpu returns the processor time that the broker has used, user and system.
func (b broker) cpu() time.Duration {
	stat := b.proc("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

// statusMB returns a field of /proc/PID/status: VmRSS for the resident memory, VmHWM for its peak.
func (b broker) statusMB(field string) float64 { return b.procNumber("status", field) / 1024 }

// memoryMB returns the broker's resident anonymous memory; page cache is not counted.
func (b broker) memoryMB() float64 { return b.statusMB("RssAnon") }

// stopwatch starts timing; its result turns a count of operations into a rate and a CPU cost.
func (b broker) stopwatch() func(name, unit string, count int64) figure {
	start, cpu := time.Now(), b.cpu()
	return func(name, unit string, count int64) figure {
		return figure{
			name: name, unit: unit,
			value:     float64(count) / time.Since(start).Seconds(),
			cpuMicros: float64((b.cpu() - cpu).Microseconds()) / float64(count),
		}
	}
}
