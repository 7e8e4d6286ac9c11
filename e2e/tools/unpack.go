package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"plinth.dev/plinth/e2e/process"
)

func (s store) debianDir(name string) string { return filepath.Join(s.dir, "debian-"+name) }

func (s store) fromDebian(ctx context.Context, t Tool) error {
	if _, err := exec.LookPath("apt-get"); err != nil || t.unpacked == "" {
		return errUnavailable
	}
	return s.unpackDebian(ctx, t.unpacked, "bin", "./usr/bin/*")
}

// unpackDebian puts the files of a package that match tar's patterns side by side, in one folder under
// debianDir. It installs nothing. The caller holds the lock.
func (s store) unpackDebian(ctx context.Context, name, folder string, patterns ...string) error {
	fmt.Fprintf(s.progress, "Unpacking Debian's %s into %s\n", name, s.dir)
	return publish(s.debianDir(name), func(partial string) error {
		dir := filepath.Join(partial, folder)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if _, err := s.apt(ctx, dir, "apt-get", "download", name); err != nil {
			return err
		}
		const script = `dpkg-deb --fsys-tarfile ./*.deb | tar --extract --no-same-owner --wildcards --transform 's,.*/,,' "$@" && rm ./*.deb`
		_, err := output(ctx, dir, "sh", append([]string{"-c", script, "sh"}, patterns...)...)
		return err
	})
}

// apt runs a command that reads apt's lists. Refreshing those takes root, so it waits for a failure.
func (s store) apt(ctx context.Context, dir, program string, args ...string) (string, error) {
	out, err := output(ctx, dir, program, args...)
	if err == nil || ctx.Err() != nil {
		return out, err
	}
	refreshErr := s.asRoot(ctx, "apt-get", []string{"update"})
	if out, err = output(ctx, dir, program, args...); err != nil {
		return "", errors.Join(err, refreshErr)
	}
	return out, nil
}

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "LC_ALL=C"), &stdout, &stderr
	if err := process.Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return stdout.String(), nil
}
