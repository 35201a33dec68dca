// Package hotpath holds a whole broker to no allocation for a message, from the
// socket to the socket. Its tests are left out under the race detector, which
// makes sync.Pool drop what it is given.
package hotpath
