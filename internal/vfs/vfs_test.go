package vfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// onBoth holds Mem to what a real directory does.
func onBoth(t *testing.T, test func(t *testing.T, disk FS)) {
	t.Run("mem", func(t *testing.T) { test(t, NewMem()) })
	t.Run("dir", func(t *testing.T) {
		disk, err := Dir(t.TempDir())
		must(t, err)
		test(t, disk)
	})
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func create(t testing.TB, disk FS, name, text string) File {
	t.Helper()
	f, err := disk.Create(name)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() }) // some tests close it themselves
	write(t, f, 0, text)
	return f
}

func write(t testing.TB, f File, offset int64, text string) {
	t.Helper()
	_, err := f.WriteAt([]byte(text), offset)
	must(t, err)
}

func read(t testing.TB, disk FS, name string) string {
	t.Helper()
	data, err := ReadFile(disk, name)
	must(t, err)
	return string(data)
}

// describe returns the whole directory, as in "a=one b=two".
func describe(t testing.TB, disk FS) string {
	t.Helper()
	names, err := disk.List()
	must(t, err)
	var text []byte
	for _, name := range names {
		text = fmt.Appendf(text, " %s=%s", name, read(t, disk, name))
	}
	return string(bytes.TrimPrefix(text, []byte(" ")))
}

func wantFiles(t *testing.T, disk FS, want string) {
	t.Helper()
	if got := describe(t, disk); got != want {
		t.Errorf("the directory holds %q, want %q", got, want)
	}
}

func TestDirectoryOperations(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		for _, name := range []string{"c", "a", "b", "d"} {
			must(t, create(t, disk, name, name+name).Close())
		}
		wantFiles(t, disk, "a=aa b=bb c=cc d=dd")
		must(t, disk.Rename("a", "b"))
		must(t, disk.Rename("c", "c"))
		must(t, disk.Remove("d"))
		must(t, disk.SyncDir())
		wantFiles(t, disk, "b=aa c=cc")
		must(t, create(t, disk, "b", "").Sync())
		wantFiles(t, disk, "b= c=cc")
		if free, err := disk.Free(); err != nil || free <= 0 {
			t.Errorf("Free() = %d, %v", free, err)
		}
	})
}

func TestMissingFile(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		_, err := ReadFile(disk, "a")
		wantError(t, err, fs.ErrNotExist)
		wantError(t, disk.Remove("a"), fs.ErrNotExist)
		wantError(t, disk.Rename("a", "b"), fs.ErrNotExist)
	})
}

func TestOpenFileOutlivesItsName(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not remove open files")
	}
	onBoth(t, func(t *testing.T, disk FS) {
		f := create(t, disk, "a", "one")
		must(t, disk.Rename("a", "b"))
		write(t, f, 3, "two")
		wantFiles(t, disk, "b=onetwo")
		must(t, disk.Remove("b"))
		got := make([]byte, 6)
		if _, err := f.ReadAt(got, 0); err != nil || string(got) != "onetwo" {
			t.Errorf("read %q, %v", got, err)
		}
	})
}

func TestClosedFile(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		f := create(t, disk, "a", "one")
		must(t, f.Close())
		_, err := f.ReadAt(make([]byte, 1), 0)
		wantError(t, err, fs.ErrClosed)
		_, err = f.WriteAt(make([]byte, 1), 0)
		wantError(t, err, fs.ErrClosed)
		_, err = f.Size()
		wantError(t, err, fs.ErrClosed)
		wantError(t, f.Sync(), fs.ErrClosed)
		wantError(t, f.Close(), fs.ErrClosed)
	})
}

func TestLock(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		first, err := disk.Lock()
		must(t, err)
		_, err = disk.Lock()
		wantError(t, err, ErrLocked)
		wantFiles(t, disk, "")
		must(t, first.Close())
		second, err := disk.Lock()
		must(t, err)
		must(t, first.Close())
		_, err = disk.Lock()
		wantError(t, err, ErrLocked)
		must(t, second.Close())
	})
}

func TestReadsSeeWrites(t *testing.T) {
	onBoth(t, func(t *testing.T, disk FS) {
		rapid.Check(t, func(t *rapid.T) {
			f, err := disk.Create("a")
			must(t, err)
			defer func() { must(t, f.Close()) }()
			var model []byte
			offsets, lengths := rapid.IntRange(0, 3*groupSectors*sectorBytes), rapid.IntRange(1, 4*sectorBytes)
			t.Repeat(map[string]func(*rapid.T){
				"write": func(t *rapid.T) {
					offset := offsets.Draw(t, "offset")
					data := bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, lengths.Draw(t, "length"))
					_, err := f.WriteAt(data, int64(offset))
					must(t, err)
					model = append(model, make([]byte, max(0, offset+len(data)-len(model)))...)
					copy(model[offset:], data)
				},
				"read": func(t *rapid.T) {
					offset, got := offsets.Draw(t, "offset"), bytes.Repeat([]byte{'?'}, lengths.Draw(t, "length"))
					want := model[min(offset, len(model)):min(offset+len(got), len(model))]
					n, err := f.ReadAt(got, int64(offset))
					if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (n < len(got)) {
						t.Fatalf("read %x, %v; want %x", got[:n], err, want)
					}
				},
			})
			if got, err := ReadFile(disk, "a"); err != nil || !bytes.Equal(got, model) {
				t.Fatalf("the file has %d bytes that differ from the model's %d; error %v", len(got), len(model), err)
			}
		})
	})
}

func TestDirCreatesPrivateParents(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b")
	disk, err := Dir(path)
	must(t, err)
	create(t, disk, "file", "")
	for _, name := range []string{filepath.Dir(path), path, disk.Path("file")} {
		info, err := os.Stat(name)
		must(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
	must(t, os.Mkdir(disk.Path("lost+found"), 0o700))
	if names, err := disk.List(); err != nil || !slices.Equal(names, []string{"file"}) {
		t.Errorf("List() = %q, %v", names, err)
	}
	_, err = Dir(disk.Path("file"))
	wantError(t, err, syscall.ENOTDIR)
}

func TestIsFull(t *testing.T) {
	for _, err := range append(otherFullErrors(), syscall.ENOSPC) {
		if !IsFull(&fs.PathError{Err: err}) {
			t.Errorf("%v is not taken for a full disk", err)
		}
	}
	if IsFull(nil) || IsFull(syscall.EIO) {
		t.Error("another outcome is taken for a full disk")
	}
}
