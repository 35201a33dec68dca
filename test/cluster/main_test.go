// Package cluster_test holds a cluster to its promises while its nodes and links fail.
//
// One workload, whose clients enter all that they do and see in a ledger, runs
// on simulated nodes in fake time and on real processes. The usual runs are
// short. For long ones:
//
//	go test ./test/cluster -run "Simulation$|Invisible|Forming" -seeds 500 -timeout 3h
//	go test ./test/cluster -run UnderPartitions -faults 100 -timeout 1h -v
//	go test ./test/cluster -run '^$' -bench Gap -benchtime 10x
//
// A failure prints its seed, and -seed starts there. The seed fixes the faults
// and the sizes; the order of goroutines and Raft's timeouts still vary.
package cluster_test

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 2, "how many clusters the simulation runs")
	faults    = flag.Int("faults", 0, "how many faults each cluster meets, if not the usual few")
	only      = flag.String("only", "", "use only the faults whose names contain this")
)

const (
	// patience bounds every wait for something that must happen, and is longer than any fault.
	patience    = time.Minute
	stamp       = "15:04:05.000"
	secret      = "a secret that only these tests know"
	quickLogins = "password_hashing_module = rabbit_password_hashing_sha256"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// poll reports whether done came true in time.
func poll(done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func fork(parent *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(parent.Uint64(), 0)) }
