package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"plinth.dev/plinth/e2e/process"
)

// Path returns the tool's program: the one on PATH if its version fits, else the one in the user's cache
// folder, which it installs first if need be, showing progress on standard error.
func (t Tool) Path(ctx context.Context) (string, error) {
	if path, ok := found.Load(t.Name); ok {
		return path.(string), nil
	}
	s, err := userStore()
	if err != nil {
		return "", fmt.Errorf("finding a folder for %s: %w", t.Name, err)
	}
	path, err := s.get(ctx, t)
	if err == nil {
		found.Store(t.Name, path)
	}
	return path, err
}

// found holds the path of each tool that this process has looked for, by name.
var found sync.Map

// Link fills a folder with links to the tools, for use in PATH.
func Link(ctx context.Context, dir string, tools ...Tool) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, tool := range tools {
		// The old link goes first, lest it be found on PATH and linked to itself.
		link := filepath.Join(dir, tool.Name)
		if err := os.RemoveAll(link); err != nil {
			return err
		}
		path, err := tool.Path(ctx)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, link); err != nil {
			return err
		}
	}
	return nil
}

// store is a folder of installed tools.
type store struct {
	dir      string
	progress io.Writer
}

func userStore() (store, error) {
	cache, err := os.UserCacheDir()
	return store{dir: filepath.Join(cache, "plinth", "tools"), progress: os.Stderr}, err
}

// errUnavailable means that a source does not have a tool, or that this machine does not have the source.
var errUnavailable = errors.New("not available")

func (s store) get(ctx context.Context, t Tool) (string, error) {
	if path := s.find(ctx, t); path != "" {
		return path, nil
	}
	unlock, err := process.Lock(ctx, filepath.Join(s.dir, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	// Whoever held the lock may have installed it.
	if path := s.find(ctx, t); path != "" {
		return path, nil
	}
	var failures []error
	for _, install := range []func(context.Context, Tool) error{s.fromConda, s.fromSystem, s.fromDebian, s.fromMaker} {
		err := install(ctx, t)
		if ctx.Err() != nil {
			return "", fmt.Errorf("installing %s: %w", t.Name, context.Cause(ctx))
		}
		if errors.Is(err, errUnavailable) {
			continue
		}
		if path := s.find(ctx, t); path != "" {
			return path, nil
		}
		if err == nil {
			err = errors.New("what was installed has no such program, or another version of it")
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 {
		failures = append(failures, errors.New("this machine has no known package manager"))
	}
	return "", fmt.Errorf("%s %s could not be installed; put it on PATH yourself: %w", t.Name, t.Version, errors.Join(failures...))
}

// find returns "" if the tool is not there.
func (s store) find(ctx context.Context, t Tool) string {
	if path, err := exec.LookPath(t.Name); err == nil {
		// The status says nothing: swtpm_setup 0.7 exits with 1 after printing its version.
		if output, _ := exec.CommandContext(ctx, path, t.versionArgs...).Output(); t.fits.Match(output) {
			// A link may be gone tomorrow, and swtpm_setup's helpers lie beside the real file.
			if target, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(target) == t.Name {
				return target
			}
			return path
		}
	}
	// These folders were pinned when they were made. Asking would not do: conda-forge's golangci-lint
	// does not know its version.
	for _, dir := range []string{s.condaDir(t), s.debianDir(t.unpacked), s.releaseDir(t)} {
		if path, err := exec.LookPath(filepath.Join(dir, "bin", t.Name)); err == nil {
			return path
		}
	}
	return ""
}

func (s store) condaDir(t Tool) string {
	return filepath.Join(s.dir, "conda-"+t.conda+"-"+t.Version)
}

func (s store) releaseDir(t Tool) string { return filepath.Join(s.dir, t.Name+"-"+t.Version) }

// publish has fill make a folder, and names it dir only if that succeeds. The caller holds the lock.
func publish(dir string, fill func(partial string) error) error {
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.RemoveAll(dir)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := fill(partial); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}
