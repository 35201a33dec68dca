package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Load reads the file at path, then conf.d/*.conf beside it, then the
// variables. An empty path means RABBITMQ_CONFIG_FILE, or no file if that is
// unset. RABBITMQ_CONFIG_FILES, a directory or a pattern, replaces conf.d.
// The warnings are for the log, and may come with an error.
func Load(path string, getenv func(string) string) (cfg Config, warnings []string, err error) {
	r := reader{getenv: getenv, readFile: os.ReadFile}
	paths, err := r.findFiles(path)
	if err == nil {
		err = r.addFiles(paths, nil)
	}
	if err != nil {
		return Config{}, r.warnings, err
	}
	return r.config()
}

func (r *reader) findFiles(main string) ([]string, error) {
	if main == "" {
		// Older guides give this variable without the extension.
		if main = r.getenv("RABBITMQ_CONFIG_FILE"); main != "" && !isFile(main) && isFile(main+".conf") {
			main += ".conf"
		}
	}
	var paths []string
	more := r.getenv("RABBITMQ_CONFIG_FILES")
	advanced := r.getenv("RABBITMQ_ADVANCED_CONFIG_FILE")
	if main != "" {
		paths, advanced = append(paths, main), cmp.Or(advanced, beside(main, "advanced.config"))
	}
	if isFile(advanced) {
		if err := r.skipAdvanced(advanced); err != nil {
			return nil, err
		}
	}
	switch {
	case more != "":
		if info, err := os.Stat(more); err == nil && info.IsDir() {
			more = filepath.Join(more, "*")
		}
	case main != "":
		more = beside(main, filepath.Join("conf.d", "*.conf"))
	default:
		return nil, nil
	}
	matches, err := matchingFiles(more)
	return append(paths, matches...), err
}

// addFiles reads paths in order. including lists the files that led to them.
func (r *reader) addFiles(paths []string, including []fs.FileInfo) error {
	for _, path := range paths {
		text, err := r.readFile(path)
		if err != nil {
			return fmt.Errorf("read the configuration: %w; check the path and its permissions", err)
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(including, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }) {
			return fmt.Errorf("%s includes itself; remove the include or narrow its pattern", path)
		}
		entries, err := scan(path, string(text))
		if err != nil {
			return err
		}
		r.files = append(r.files, path)
		for _, e := range entries {
			if e.key != includeKey {
				r.add(e)
			} else if err := r.include(e, append(slices.Clip(including), info)); err != nil {
				return fmt.Errorf("%s: include: %w", e.place(), err)
			}
		}
	}
	return nil
}

func (r *reader) include(e entry, including []fs.FileInfo) error {
	paths, err := matchingFiles(beside(e.file, e.value))
	if err != nil {
		return err
	}
	if len(paths) == 0 && !strings.ContainsAny(e.value, "*?[") {
		r.warn("%s: there is no file %s to include", e.place(), e.value)
	}
	return r.addFiles(paths, including)
}

// matchingFiles expands a pattern's last element. Unlike filepath.Glob it
// reports a directory that it may not read, whose settings would be missed.
func matchingFiles(pattern string) ([]string, error) {
	dir := filepath.Dir(pattern)
	listed, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list the configuration files: %w; check the path and its permissions", err)
	}
	var paths []string
	for _, file := range listed {
		matches, err := filepath.Match(filepath.Base(pattern), file.Name())
		if err != nil {
			return nil, fmt.Errorf("match %s: %w", pattern, err)
		}
		if path := filepath.Join(dir, file.Name()); matches && isFile(path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// isFile follows links, since Kubernetes mounts each file as one.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
