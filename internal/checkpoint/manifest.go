package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/warren/warren/internal/vfs"
)

// The manifest file is the same image twice, since losing it would lose
// everything. Integers are little-endian.
//
//	0       8         12       20
//	| magic | version | length | records | CRC-32C of all before it |
//	  8 B     u32       u64                u32
//
// The records are a Head, those that rebuild the catalog, those of each
// lane, and a Segment for each file that the lanes refer to.
const (
	ManifestName = "manifest"
	draftName    = "manifest.new"

	magic = "WARRENMF"
	// FormatVersion covers every file of a single broker's data directory.
	FormatVersion = 1
	// clusterFormat adds the records of a cluster to it.
	clusterFormat = 2

	imageHeaderBytes = 20
	imageSumBytes    = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamagedManifest says that neither copy of the manifest can be read.
var ErrDamagedManifest = errors.New("both copies of the manifest are damaged; restore the directory from a backup")

// startImage returns a buffer to append records to.
func startImage(buffer []byte, format uint32) []byte {
	image := binary.LittleEndian.AppendUint32(append(buffer[:0], magic...), format)
	return binary.LittleEndian.AppendUint64(image, 0)
}

func finishImage(image []byte) []byte {
	binary.LittleEndian.PutUint64(image[12:], uint64(len(image)+imageSumBytes))
	return binary.LittleEndian.AppendUint32(image, crc32.Checksum(image, castagnoli))
}

// soundImage returns the image at the start of b, or nil if it is damaged.
func soundImage(b []byte) []byte {
	if len(b) < imageHeaderBytes+imageSumBytes || string(b[:len(magic)]) != magic {
		return nil
	}
	length := binary.LittleEndian.Uint64(b[12:])
	if length < imageHeaderBytes+imageSumBytes || length > uint64(len(b)) {
		return nil
	}
	end := length - imageSumBytes
	if crc32.Checksum(b[:end], castagnoli) != binary.LittleEndian.Uint32(b[end:]) {
		return nil
	}
	return b[:length]
}

// parseManifest returns the records of a manifest file, and whether both copies are sound.
func parseManifest(file []byte) (records []byte, intact bool, err error) {
	image, second := soundImage(file), soundImage(file[len(file)/2:])
	intact = image != nil && second != nil && len(file) == 2*len(image)
	if image == nil {
		image = second
	}
	if image == nil {
		return nil, false, ErrDamagedManifest
	}
	if version := binary.LittleEndian.Uint32(image[8:]); version != FormatVersion && version != clusterFormat {
		return nil, false, fmt.Errorf("it has format %d, and this Warren reads up to format %d; run the newer Warren that wrote it", version, clusterFormat)
	}
	return image[imageHeaderBytes : len(image)-imageSumBytes], intact, nil
}

// ErrUncertain says that nobody knows which manifest is on disk. The engine must stop.
var ErrUncertain = errors.New("the manifest was renamed but not synced")

func writeManifest(disk vfs.FS, image []byte, newFiles bool) error {
	f, err := disk.Create(draftName)
	if err != nil {
		return err
	}
	for i := 0; i < 2 && err == nil; i++ {
		_, err = f.WriteAt(image, int64(i*len(image)))
	}
	if err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil && newFiles {
		err = disk.SyncDir() // or the rename could reach the disk before their names do
	}
	if err == nil {
		err = disk.Rename(draftName, ManifestName)
	}
	if err != nil {
		_ = disk.Remove(draftName) // to give its space back
		return err
	}
	if err := disk.SyncDir(); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return nil
}
