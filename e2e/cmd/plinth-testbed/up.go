package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
)

func upFlags() []cli.Flag {
	return []cli.Flag{
		&cli.UintFlag{Name: "nodes", Value: 3, Usage: "the `NUMBER` of nodes"},
		&cli.BoolFlag{Name: "no-policy", Usage: "make no TrustPolicy, so that the nodes are Unmanaged"},
		&cli.StringSliceFlag{Name: "values", Aliases: []string{"f"}, Usage: "a `FILE` of chart values"},
	}
}

func upCommand() *cli.Command {
	return &cli.Command{Name: "up", Usage: "start the testbed in the background, and return when it is ready", Flags: upFlags(), Action: up}
}

func downCommand() *cli.Command {
	return &cli.Command{Name: "down", Usage: "stop the testbed and remove its folder", Action: func(c *cli.Context) error {
		dir, err := stateDirOf(c)
		if err != nil {
			return err
		}
		return dir.remove(c.Context)
	}}
}

func up(c *cli.Context) error {
	dir, err := stateDirOf(c)
	if err != nil {
		return err
	}
	if conn, err := dir.dial(); err == nil {
		_ = conn.Close()
		fmt.Fprintln(c.App.Writer, "The testbed is already up, as you left it; `make down up` gives a new one.")
	} else if err := dir.start(c); err != nil {
		return err
	}
	env := dir.file(envFile)
	if working, err := os.Getwd(); err == nil && filepath.Dir(string(dir)) == working {
		env = filepath.Join(filepath.Base(string(dir)), envFile)
	}
	fmt.Fprintf(c.App.Writer, "Ready. To use it:\n\n    . %s\n    plinth status\n\n", env)
	return nil
}

func (d stateDir) start(c *cli.Context) error {
	// Here there is a terminal, for progress and for sudo.
	for _, tool := range tools.Testbed {
		if _, err := tool.Path(c.Context); err != nil {
			return err
		}
	}
	if err := d.remove(c.Context); err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(d.file(pidFile), nil, 0o600); err != nil {
		return err
	}
	log, err := os.Create(d.file(serverLog))
	if err != nil {
		return err
	}
	defer log.Close()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{"serve", "--dir", string(d), "--nodes", c.String("nodes"), "--no-policy=" + c.String("no-policy")}
	for _, file := range c.StringSlice("values") {
		args = append(args, "--values", file)
	}
	server := exec.Command(self, args...)
	server.Stderr, server.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	progress, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	disarm := context.AfterFunc(c.Context, func() { _ = server.Process.Signal(syscall.SIGTERM) })
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if lines.Text() == readyLine && disarm() {
			return nil
		}
		fmt.Fprintln(c.App.Writer, lines.Text())
	}
	ended := server.Wait()
	if c.Err() != nil {
		return errors.Join(errors.New("interrupted; nothing is left running"), os.RemoveAll(string(d)))
	}
	return fmt.Errorf("the testbed did not start (%w); its logs are in %s:\n%s", ended, d.file("logs"), process.Tail(d.file(serverLog), 200))
}

// remove ends the server, if there is one, and deletes the folder, if a testbed made it.
func (d stateDir) remove(ctx context.Context) error {
	pid, err := os.ReadFile(d.file(pidFile))
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.Remove(string(d)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is not a testbed's folder, so it is left alone: %w", d, err)
		}
		return nil
	} else if err != nil {
		return err
	}
	lock := flock.New(d.file(pidFile))
	defer lock.Close()
	// While the lock is held, the process ID is the server's. Its children die with it.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if free, err := lock.TryLock(); err != nil {
			return err
		} else if free {
			break
		}
		id, err := strconv.Atoi(string(pid))
		if err != nil || id <= 1 {
			return fmt.Errorf("a testbed is just starting in %s: try again", d)
		}
		if err := syscall.Kill(id, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("stopping the testbed's server, process %d: %w", id, err)
		}
		grace, cancel := context.WithTimeout(ctx, 30*time.Second)
		_, _ = lock.TryLockContext(grace, 20*time.Millisecond) // The next round looks again.
		cancel()
	}
	return os.RemoveAll(string(d))
}
