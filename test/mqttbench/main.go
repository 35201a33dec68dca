// Command mqttbench measures MQTT brokers side by side. It speaks 3.1.1, sends
// and counts whole buffers of packets, and reports its own share of a core, so
// that a figure which says more about it than about the broker can be told.
//
//	mqttbench -time 5s warren=127.0.0.1:1883 other=127.0.0.1:1884
//
// The ratios compare the first broker with the fastest of the others.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

// workload is one publisher and its subscribers.
type workload struct {
	name        string
	qos         uint8
	subscribers int
	// ahead is how far the publisher may get before its subscribers. It
	// keeps a broker that drops messages for a slow one from having to.
	ahead int64
}

func main() {
	log.SetFlags(0)
	var o options
	flag.DurationVar(&o.duration, "time", 5*time.Second, "how long to measure each workload")
	flag.IntVar(&o.payloadBytes, "size", 64, "bytes in each payload")
	flag.Int64Var(&o.inFlight, "in-flight", 100, "unacknowledged messages at QoS 1")
	flag.BoolVar(&o.stored, "stored", false, "subscribe with sessions that outlast their connections")
	only := flag.String("only", "", "run just the workloads whose names contain this")
	idle := flag.Int("idle", 0, "only connect this many subscribers to the first broker, print \"ready\", and wait for the input to end")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: mqttbench [flags] [NAME=]HOST:PORT...; -h lists the flags")
	}
	if *idle > 0 {
		_, address := splitBroker(flag.Arg(0))
		if err := holdIdle(address, *idle, os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	for _, w := range []workload{{"qos0-1to1", 0, 1, 20_000}, {"qos0-1to1000", 0, 1000, 200}, {"qos1", 1, 1, 1000}} {
		if strings.Contains(w.name, *only) {
			compare(w, o, flag.Args())
		}
	}
}

func splitBroker(arg string) (name, address string) {
	if name, address, named := strings.Cut(arg, "="); named {
		return name, address
	}
	return arg, arg
}

func compare(w workload, o options, brokers []string) {
	var rates []float64
	for _, arg := range brokers {
		name, address := splitBroker(arg)
		r, err := measure(address, w, o)
		if err != nil {
			log.Fatalf("%s on %s: %v", w.name, name, err)
		}
		rates = append(rates, r.perSecond)
		fmt.Printf("%-13s %-10s %11.0f deliveries/s   generator %3.0f%% of a core\n", w.name, name, r.perSecond, 100*r.ownLoad)
	}
	if len(rates) > 1 {
		fmt.Printf("%-13s %-10s %11.2f\n", w.name, "ratio", rates[0]/slices.Max(rates[1:]))
	}
}
