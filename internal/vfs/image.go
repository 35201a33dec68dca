package vfs

import "slices"

const (
	sectorBytes  = 512
	groupSectors = 64
)

// sector is the unit that a disk writes atomically. It is never changed once
// stored, so images and the list of unsynced changes can share it.
type sector [sectorBytes]byte

// image is one state of a file's contents. Its sectors are reached through
// groups that are copied on write, which makes a clone cheap. Missing sectors,
// and the bytes past size, are zeros.
type image struct {
	groups []group
	size   int64
}

type group struct {
	sectors *[groupSectors]*sector
	owned   bool // no other image refers to sectors
}

func (im *image) clone() image {
	for i := range im.groups {
		im.groups[i].owned = false
	}
	return image{slices.Clone(im.groups), im.size}
}

func (im *image) get(index int64) *sector {
	if g := index / groupSectors; g < int64(len(im.groups)) && im.groups[g].sectors != nil {
		return im.groups[g].sectors[index%groupSectors]
	}
	return nil
}

func (im *image) set(index int64, s *sector) {
	for int64(len(im.groups)) <= index/groupSectors {
		im.groups = append(im.groups, group{})
	}
	g := &im.groups[index/groupSectors]
	if !g.owned {
		own := new([groupSectors]*sector)
		if g.sectors != nil {
			*own = *g.sectors
		}
		*g = group{own, true}
	}
	g.sectors[index%groupSectors] = s
}

// read fills p from offset on, and returns how much of it the file had.
func (im *image) read(p []byte, offset int64) int {
	p = p[:max(0, min(int64(len(p)), im.size-offset))]
	for n := 0; n < len(p); {
		at := offset + int64(n)
		part := p[n:min(len(p), n+sectorBytes-int(at%sectorBytes))]
		if s := im.get(at / sectorBytes); s != nil {
			copy(part, s[at%sectorBytes:])
		} else {
			clear(part)
		}
		n += len(part)
	}
	return len(p)
}

// restore sets a sector, as far as it lies within the image's size.
func (im *image) restore(index int64, s *sector) {
	switch within := im.size - index*sectorBytes; {
	case within >= sectorBytes:
		im.set(index, s)
	case within > 0:
		cut := new(sector)
		copy(cut[:within], s[:])
		im.set(index, cut)
	}
}
