package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"plinth.dev/plinth/e2e/process"
)

func (s store) fromConda(ctx context.Context, t Tool) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil || t.conda == "" {
		return errUnavailable
	}
	fmt.Fprintf(s.progress, "Installing %s %s from conda-forge into %s\n", t.conda, t.Version, s.dir)
	// The programs find their libraries by relative paths, so their prefix can be renamed.
	return publish(s.condaDir(t), func(partial string) error {
		cmd := exec.Command(micromamba, "create", "--yes", "--prefix", partial,
			"--override-channels", "--channel", "conda-forge", t.conda+"="+t.Version)
		cmd.Stdout, cmd.Stderr = s.progress, s.progress
		if err := process.Run(ctx, cmd); err != nil {
			return fmt.Errorf("micromamba: %w", err)
		}
		return nil
	})
}

// packageManagers says how each one refreshes its lists, if it must be told to, and how it installs.
var packageManagers = []struct {
	name             string
	refresh, install []string
}{
	{"apt-get", []string{"update"}, []string{"install", "--yes", "--no-install-recommends"}},
	{"dnf", nil, []string{"install", "--assumeyes"}},
	{"zypper", nil, []string{"--non-interactive", "install"}},
	{"pacman", nil, []string{"--sync", "--needed", "--noconfirm"}},
	{"apk", nil, []string{"add"}},
}

func (s store) fromSystem(ctx context.Context, t Tool) error {
	for _, manager := range packageManagers {
		packages := t.system[manager.name]
		if _, err := exec.LookPath(manager.name); err != nil || packages == nil {
			continue
		}
		fmt.Fprintf(s.progress, "Installing %s with %s, which needs root\n", strings.Join(packages, " and "), manager.name)
		if manager.refresh != nil {
			// One source that is out of reach fails the refresh, and seldom the installation.
			if err := s.asRoot(ctx, manager.name, manager.refresh); err != nil {
				fmt.Fprintf(s.progress, "%v; going on with the lists at hand\n", err)
			}
		}
		return s.asRoot(ctx, manager.name, slices.Concat(manager.install, packages))
	}
	return errUnavailable
}

// asRoot keeps the command in the terminal's process group, where sudo can ask for a password, and
// interrupts it instead of killing it, so that the package database stays whole.
func (s store) asRoot(ctx context.Context, program string, args []string) error {
	line := append([]string{program}, args...)
	if os.Geteuid() != 0 {
		line = append([]string{"sudo"}, line...)
	}
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	cmd.Stdout, cmd.Stderr = s.progress, s.progress
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.WaitDelay = time.Minute
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(line, " "), err)
	}
	return nil
}
