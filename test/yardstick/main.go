// Yardstick measures AMQP 0-9-1 brokers on this machine side by side, in alternating rounds.
//
//	yardstick [flags] NAME,PID,URL...
//	yardstick [-only PATTERN] -footprint BINARY
//	yardstick [-only PATTERN] [-scale FACTOR] [-check] -cliffs BINARY
//	yardstick [-scale FACTOR] [-check] -rush BINARY
//	yardstick -chart PAGE.md
//
// Ratios say how many times better the first broker is than the second. With -check the second
// must be RabbitMQ, and the exit status is 1 if a goal is missed. It needs Linux.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/internal/load"
)

type figure struct {
	name, unit    string
	value         float64
	cpuMicros     float64 // the broker's, per operation
	lowerIsBetter bool
}

func (f figure) timesBetterThan(other figure) float64 {
	if f.lowerIsBetter {
		return other.value / f.value
	}
	return f.value / other.value
}

func (f figure) String() string {
	if f.cpuMicros == 0 {
		return fmt.Sprintf("%.1f", f.value)
	}
	return fmt.Sprintf("%.0f (%.2fµs)", f.value, f.cpuMicros)
}

func main() {
	only := flag.String("only", "", "run the workloads that match this regular expression")
	duration := flag.Duration("d", 3*time.Second, "length of one measurement")
	rounds := flag.Int("rounds", 3, "measurements per broker; the median is shown")
	seed := flag.Uint64("vary", 0, "seed that varies the workloads' shapes")
	checkGoals := flag.Bool("check", false, "fail if a goal is missed")
	binary := flag.String("footprint", "", "measure the memory, disk and restart time of this Warren `binary` instead")
	strained := flag.String("cliffs", "", "look for jobs that grow too fast in this Warren `binary` instead")
	rushed := flag.String("rush", "", "have thousands of publishers outrun the consumers of this Warren `binary` instead")
	scale := flag.Float64("scale", 1, "multiply the sizes of -cliffs and -rush by this; 0.01 tries them out")
	page := flag.String("chart", "", "draw the table of this Markdown `page` as an SVG beside it instead")
	flag.Parse()
	brokers, wanted := parseBrokers(flag.Args()), must(regexp.Compile(*only))
	var short []string
	switch {
	case *page != "":
		writeChart(*page)
	case *binary != "":
		footprints(*binary, wanted)
	case *strained != "":
		short = cliffs(*strained, wanted, *scale)
	case *rushed != "":
		short = rush(*rushed, *scale)
	case len(brokers) == 0 || *checkGoals && len(brokers) < 2:
		fmt.Fprintln(os.Stderr, "usage: yardstick [flags] NAME,PID,URL...")
		os.Exit(2)
	default:
		printHeading(brokers)
		for _, w := range workloads(*seed) {
			if wanted.MatchString(w.name) {
				short = append(short, report(w, medians(w, brokers, *rounds, *duration))...)
			}
		}
	}
	if *checkGoals && len(short) > 0 {
		fmt.Println("below goal:", strings.Join(short, ", "))
		os.Exit(1)
	}
}

func printHeading(brokers []broker) {
	fmt.Printf("%-22s %-11s", "workload", "unit")
	for _, b := range brokers {
		fmt.Printf(" %22s", b.name+" (CPU/op)")
	}
	fmt.Println("    ratio   goal")
}

func parseBrokers(args []string) (brokers []broker) {
	for i, arg := range args {
		parts := strings.SplitN(arg, ",", 3)
		if len(parts) != 3 {
			fail("broker %d is not given as NAME,PID,URL", i+1)
		}
		b := broker{Broker: must(load.ParseURL(parts[2])), ctx: context.Background(), name: parts[0], pid: must(strconv.Atoi(parts[1]))}
		if b.URI.Host != "localhost" && !net.ParseIP(b.URI.Host).IsLoopback() {
			fail("%v is not a loopback address; `warren bench` measures brokers elsewhere", b.Broker)
		}
		brokers = append(brokers, b)
	}
	return brokers
}

// medians returns, for each of the workload's figures, each broker's median.
func medians(w workload, brokers []broker, rounds int, d time.Duration) [][]figure {
	runs := make([][][]figure, len(brokers))
	for range rounds {
		for i, b := range brokers {
			b.within(func(b broker) { runs[i] = append(runs[i], w.run(b, d)) })
		}
	}
	rows := make([][]figure, len(w.goals))
	for k := range rows {
		for _, own := range runs {
			slices.SortFunc(own, func(a, b []figure) int { return cmp.Compare(a[k].value, b[k].value) })
			rows[k] = append(rows[k], own[rounds/2][k])
		}
	}
	return rows
}

// report prints the workload's rows and returns those that miss their goal.
func report(w workload, rows [][]figure) (short []string) {
	for k, row := range rows {
		name := strings.TrimSpace(w.name + " " + row[0].name)
		fmt.Printf("%-22s %-11s", name, row[0].unit)
		for _, f := range row {
			fmt.Printf(" %22v", f)
		}
		if len(row) > 1 {
			ratio := row[0].timesBetterThan(row[1])
			fmt.Printf(" %7.1fx %5gx", ratio, w.goals[k])
			if !(ratio >= w.goals[k]) {
				short = append(short, fmt.Sprintf("%s %.1f/%g", name, ratio, w.goals[k]))
			}
		}
		fmt.Println()
	}
	return short
}
