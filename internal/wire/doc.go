// Package wire is the AMQP 0-9-1 codec.
//
// No parser panics, whatever its input, or allocates from a length that the
// peer declared, and every parse error is an [*Error]. Tables and properties
// stay encoded: they are validated once and then read in place.
//
// Each method lists its fields once, in a walk that both encodes and decodes.
// The few that travel with every message also have allocation-free forms, which
// the tests hold to the same bytes.
package wire
