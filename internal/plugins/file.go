package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// FileVariable names the variable that moves the file out of the data directory.
const FileVariable = "RABBITMQ_ENABLED_PLUGINS_FILE"

// File returns the path of the list of enabled plugins. configured is the value of FileVariable.
func File(configured, dataDir string) string {
	return cmp.Or(configured, filepath.Join(dataDir, "enabled_plugins"))
}

// Read returns the explicitly enabled plugins, sorted, or the defaults if there
// is no file. It keeps the names that Warren does not know.
func Read(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Defaults(), nil
	} else if err != nil {
		return nil, fmt.Errorf("read the enabled plugins: %w; check the file's permissions, or name another with %s", err, FileVariable)
	}
	names, ok := parse(string(text))
	if !ok {
		return nil, fmt.Errorf("%s is not a list of plugins; write it in UTF-8 as [%s].", path, strings.Join(Defaults(), ",")) //nolint:staticcheck // the dot is part of the syntax
	}
	return names, nil
}

// parse reads an Erlang list of atoms, and forgives a missing dot or a comma too many.
func parse(text string) (names []string, ok bool) {
	text = regexp.MustCompile(`%.*`).ReplaceAllString(strings.TrimPrefix(text, "\ufeff"), "")
	list := regexp.MustCompile(`^\s*(?:\[([\w\s,'"-]*)\]\s*\.?\s*)?$`).FindStringSubmatch(text)
	if list == nil {
		return nil, false
	}
	for _, name := range regexp.MustCompile(`[\w-]+`).FindAllString(list[1], -1) {
		names = append(names, Canonical(name))
	}
	return sorted(names), true
}

// Write replaces the list. It writes in place, because the file may be a link
// or mounted into a container, and a rename would break the one and fail on the other.
func Write(path string, names []string) error {
	if err := overwrite(path, "["+strings.Join(names, ",")+"].\n"); err != nil {
		return fmt.Errorf("cannot remember the enabled plugins: %w; change the file where it comes from and restart, or name a writable one with %s",
			err, FileVariable)
	}
	return nil
}

func overwrite(path, text string) (err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	old, err := f.Stat()
	if err != nil {
		return err
	}
	// Spaces cover the old text, so that the file is a whole list at every step.
	if _, err := fmt.Fprintf(f, "%-*s", int(old.Size()), text); err != nil {
		return err
	}
	return errors.Join(f.Truncate(int64(len(text))), f.Sync())
}
