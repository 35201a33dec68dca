package node

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/warren/warren/internal/broker"
	"github.com/warren/warren/internal/catalog"
	"github.com/warren/warren/internal/config"
	"github.com/warren/warren/internal/vfs"
)

// importedName is the file that holds the checksum of the definitions last imported at start.
const importedName = "definitions.sha256"

// firstSettings are the vhost and the administrator that a new broker has.
// Definitions bring their own users, so with them there is no default one.
func firstSettings(cfg *config.Config) []catalog.Setting {
	vhost := &catalog.VHostSettings{Name: cfg.DefaultVhost, Description: "Default virtual host"}
	if cfg.Definitions != "" {
		return []catalog.Setting{vhost}
	}
	algorithm := cfg.HashingAlgorithm
	if algorithm == broker.PBKDF2 && cfg.DefaultPass == config.Default().DefaultPass {
		algorithm = broker.SHA256 // everyone knows this one, so a slow hash would only slow the start
	}
	return []catalog.Setting{
		vhost,
		&catalog.User{
			Name: cfg.DefaultUser, Tags: cfg.DefaultUserTags,
			PasswordHash: broker.HashPassword(algorithm, cfg.DefaultPass), HashingAlgorithm: algorithm,
		},
		&catalog.Permission{
			VHost: cfg.DefaultVhost, User: cfg.DefaultUser, Configure: cfg.DefaultConfigure, Write: cfg.DefaultWrite, Read: cfg.DefaultRead,
		},
	}
}

// readDefinitions returns a file, or a directory's .json files in order of name.
func readDefinitions(path string) (files [][]byte, err error) {
	if path == "" {
		return nil, nil
	}
	paths, err := definitionPaths(path)
	for i := 0; i < len(paths) && err == nil; i++ {
		var file []byte
		file, err = os.ReadFile(paths[i])
		files = append(files, file)
	}
	if err != nil {
		return nil, fmt.Errorf("read the definitions: %w; check definitions.local.path or load_definitions", err)
	}
	return files, nil
}

func definitionPaths(path string) (paths []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); strings.EqualFold(filepath.Ext(name), ".json") && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	return paths, err
}

func (n *Node) importDefinitions(files [][]byte, load func(files ...[]byte) error) error {
	if len(files) > 0 {
		if err := n.importIfChanged(files, load); err != nil {
			return fmt.Errorf("import the definitions in %s: %w", n.options.Config.Definitions, err)
		}
	}
	return nil
}

func (n *Node) warnIfNoUser() {
	if len(catalog.All[*catalog.User](n.Broker.Catalog)) == 0 {
		n.options.Logger.Warn("there is no user, so no client can log in; add one to the definitions, or with `warren ctl add_user`")
	}
}

func (n *Node) importIfChanged(files [][]byte, load func(files ...[]byte) error) error {
	o := &n.options
	hash := sha256.New()
	for _, file := range files {
		hash.Write(file)
	}
	checksum := fmt.Appendf(nil, "%x\n", hash.Sum(nil))
	last, _ := vfs.ReadFile(o.Disk, importedName) // without it they are imported, which is always safe
	unchanged := bytes.Equal(last, checksum)
	if unchanged && o.Config.SkipUnchangedDefinitions {
		o.Logger.Info("skipping the definitions, which have not changed", "path", o.Config.Definitions)
		return nil
	}
	if err := load(files...); err != nil {
		return err
	}
	o.Logger.Info("imported definitions", "path", o.Config.Definitions, "files", len(files))
	if unchanged {
		return nil
	}
	return vfs.WriteFile(o.Disk, importedName, bytes.NewReader(checksum))
}
