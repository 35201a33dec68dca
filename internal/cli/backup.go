package cli

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warren/warren/internal/checkpoint"
	"github.com/warren/warren/internal/cli/client"
	"github.com/warren/warren/internal/cli/exit"
	"github.com/warren/warren/internal/cli/render"
	"github.com/warren/warren/internal/vfs"
)

// unfinishedName marks a backup that is under way. The manifest is written
// under this name, and its renaming is what makes the backup one.
const unfinishedName = "backup.unfinished"

func backupCommand(p Process) *cobra.Command {
	target := client.Target{Getenv: p.Getenv}
	c := &cobra.Command{
		Use:   "backup DEST",
		Short: "Copy a running broker's data into a new directory",
		Long: "Takes a consistent copy of all that is durable, while traffic goes on. DEST must be new or empty.\n" +
			"To restore it, run `warren serve --data DEST`.",
		Example: "  warren backup /backups/monday\n  WARREN_URL=https://admin:secret@broker:15671 warren backup /backups/monday",
		Args:    cobra.ExactArgs(1),
		RunE:    func(c *cobra.Command, args []string) error { return backup(c.Context(), p, &target, args[0]) },
	}
	target.AddFlags(c.Flags())
	return c
}

func backup(ctx context.Context, p Process, target *client.Target, dest string) error {
	entries, err := os.ReadDir(dest)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	} else if len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name a new or empty directory", dest)
	}
	broker, err := target.Open()
	if err != nil {
		return err
	}
	defer broker.Close()
	response, err := broker.Stream(ctx, client.Request{Method: http.MethodGet, Path: "/warren/backup"})
	if err != nil {
		return exit.Unavailable.Errorf("%w", err)
	}
	defer response.Body.Close()
	disk, err := vfs.Dir(dest)
	if err != nil {
		return err
	}
	// Of two backups into one directory, only one can make this file.
	marker, err := os.OpenFile(disk.Path(unfinishedName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("cannot begin the backup: %w", err)
	}
	bar := newProgress(p.Stderr, "copying", unknownTotal)
	copied := backupCopy{disk: disk, names: []string{unfinishedName}}
	if err = marker.Close(); err == nil {
		err = copied.receive(io.TeeReader(response.Body, bar))
	}
	_ = bar.Finish()
	if err != nil {
		err = errors.Join(err, copied.discard())
		if isNew {
			_ = os.Remove(dest)
		}
		return fmt.Errorf("the backup was cut short, and is not kept: %w", err)
	}
	render.Linef(p.Stdout, "Backed up %d bytes to %s. To restore them: warren serve --data %[2]s", copied.bytes, dest)
	return nil
}

type backupCopy struct {
	disk  vfs.FS
	names []string // that may have been created, in order
	bytes int64
}

// receive unpacks a tar stream that ends with the manifest.
func (b *backupCopy) receive(stream io.Reader) error {
	archive, whole := tar.NewReader(stream), false
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		name := header.Name
		if whole || header.Typeflag != tar.TypeReg || !filepath.IsLocal(name) || filepath.Base(name) != name {
			return fmt.Errorf("the broker sent %q, which has no place in a backup", name)
		}
		if whole = name == checkpoint.ManifestName; whole {
			name = unfinishedName
		} else {
			b.names = append(b.names, name)
		}
		if err := vfs.WriteFile(b.disk, name, archive); err != nil {
			return err
		}
		b.bytes += header.Size
	}
	if !whole {
		return errors.New("it ended before its manifest")
	}
	if err := b.disk.SyncDir(); err != nil {
		return err
	}
	b.names = append(b.names, checkpoint.ManifestName)
	if err := b.disk.Rename(unfinishedName, checkpoint.ManifestName); err != nil {
		return err
	}
	return b.disk.SyncDir()
}

// discard removes the manifest first and the marker last.
func (b *backupCopy) discard() error {
	for _, name := range slices.Backward(b.names) {
		if err := b.disk.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
