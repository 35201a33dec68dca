package routing

import "math"

// A draw is weighted rendezvous hashing. For a given hash, every entrant gets
// an exponentially distributed time, divided by its weight, and the earliest
// wins. Wins are in proportion to weight, and an entrant that comes or goes
// changes only the hashes that it wins.
//
// Changing the arithmetic in this file would move keys between users' queues
// on upgrade.
type draw[T any] struct {
	tickets []ticket
	owners  []T // parallel to tickets, and apart so that the scan is dense
}

type ticket struct {
	seed   uint64
	weight float64
}

// enter adds an entrant of no weight and returns its place.
func (d *draw[T]) enter(seed uint64, owner T) int {
	d.tickets, d.owners = append(d.tickets, ticket{seed: seed}), append(d.owners, owner)
	return len(d.owners) - 1
}

// leave removes an entrant and returns the one that takes its place, which is
// the leaver itself if it was last.
func (d *draw[T]) leave(place int) (moved T) {
	moved = d.owners[len(d.owners)-1]
	d.tickets, d.owners = swapRemove(d.tickets, place), swapRemove(d.owners, place)
	return moved
}

// winner needs at least one entrant.
func (d *draw[T]) winner(hash uint64) T {
	if len(d.owners) == 1 {
		return d.owners[0]
	}
	best, earliest := 0, math.MaxFloat64
	for i, t := range d.tickets {
		u := float64(int64(mix(hash^t.seed)>>11)) / (1 << 53)
		// The time is at least u/weight, which rules out most entrants without
		// a logarithm.
		if u > earliest*t.weight {
			continue
		}
		if time := -math.Log(1-u) / t.weight; time < earliest {
			best, earliest = i, time
		}
	}
	return d.owners[best]
}

// stableHash is 64-bit FNV-1a, mixed because that leaves similar inputs close.
func stableHash[S string | []byte](s S) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return mix(h)
}

// mix is the SplitMix64 finaliser: each bit of the result depends on all of x.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
