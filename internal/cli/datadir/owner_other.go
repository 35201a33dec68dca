//go:build !unix

package datadir

// ReturnToOwner has nothing to do where files inherit their directory's access rights.
func ReturnToOwner(string) error { return nil }
