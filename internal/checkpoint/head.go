package checkpoint

import (
	"errors"

	"github.com/warren/warren/internal/record"
	"github.com/warren/warren/internal/vfs"
)

// Head is the start of a manifest: all that ties it to one directory. With
// another head, a manifest and its segments are another node's checkpoint.
type Head struct {
	record.Checkpoint
	Replica *record.Replica // nil for a single broker
}

func (h *Head) appendTo(image []byte) []byte {
	var encoder record.Encoder
	if image = encoder.Append(image, &h.Checkpoint); h.Replica != nil {
		image = encoder.Append(image, h.Replica)
	}
	return image
}

// Manifest is one that has been read but not applied.
type Manifest struct {
	Head
	rest []byte
}

var errPastHead = errors.New("past the head")

// ParseManifest takes the contents of a manifest file, which it keeps.
func ParseManifest(file []byte) (*Manifest, error) {
	records, _, err := parseManifest(file)
	if err != nil {
		return nil, err
	}
	m := &Manifest{}
	err = record.Decode(records, func(r record.Record) error {
		switch r := r.(type) {
		case *record.Checkpoint:
			m.Checkpoint = *r
		case *record.Replica:
			m.Replica = r
		default:
			return errPastHead
		}
		return nil
	})
	if err != nil && !errors.Is(err, errPastHead) {
		return nil, err
	}
	m.rest = records[len(m.appendTo(nil)):]
	return m, nil
}

// ReadManifest reads a directory's. It returns fs.ErrNotExist for one never used.
func ReadManifest(disk vfs.FS) (*Manifest, error) {
	file, err := readManifest(disk)
	if err != nil {
		return nil, err
	}
	m, err := ParseManifest(file)
	return m, inManifest(disk, err)
}

func (m *Manifest) image() []byte {
	return finishImage(append(m.appendTo(startImage(nil, clusterFormat)), m.rest...))
}

// File returns the contents of a manifest file with the head as it is now.
func (m *Manifest) File() []byte {
	image := m.image()
	return append(image, image...)
}

// Replace makes it a directory's manifest, atomically and durably.
func (m *Manifest) Replace(disk vfs.FS) error { return writeManifest(disk, m.image(), true) }
