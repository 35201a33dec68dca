package main

import (
	"crypto/rand"
	"fmt"
	"slices"
)

// stamp fills the first 16 bytes of every body: who sent it, and a number that only grows.
type stamp struct{ publisher, sequence uint64 }

// template is one encoded publish, to be sent many times with a fresh stamp.
type template struct {
	frames []byte
	body   int                          // offset of the body's first byte
	vary   func(frames []byte, s stamp) // if set, changes each copy further
}

func newTemplate(exchange, key string, size, headers int, persistent bool) template {
	mode := byte(1)
	if persistent {
		mode = 2
	}
	properties := appendFields(nil, uint16(0x1000), mode)
	if headers > 0 {
		var table []byte
		for i := range headers {
			table = appendFields(table, fmt.Sprint("header-", i), byte('S'), uint32(8), []byte("abcdefgh"))
		}
		properties = appendFields(nil, uint16(0xB080), "application/json", uint32(len(table)), table, mode, rand.Text())
	}
	return encodeTemplate(exchange, key, size, properties)
}

func encodeTemplate(exchange, key string, size int, properties []byte) template {
	frames := appendFrame(nil, frameMethod, 1, uint32(basicPublish), uint16(0), exchange, key, byte(0))
	frames = appendFrame(frames, frameHeader, 1, uint16(60), uint16(0), uint64(size), properties)
	t := template{body: len(frames) + 7}
	body := make([]byte, size)
	must(rand.Read(body))
	for chunk := range slices.Chunk(body, frameMax-8) {
		frames = appendFrame(frames, frameBody, 1, chunk)
	}
	t.frames = frames
	return t
}

func (t template) appendTo(b []byte, s stamp) []byte {
	at := len(b) + t.body
	b = append(b, t.frames...)
	be.PutUint64(b[at:], s.publisher)
	be.PutUint64(b[at+8:], s.sequence)
	if t.vary != nil {
		t.vary(b[at-t.body:], s)
	}
	return b
}
