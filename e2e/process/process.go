// Package process runs child programs that cannot outlive their parent, and keeps their logs.
package process

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// stopGrace is how long a program has to obey SIGTERM.
const stopGrace = 20 * time.Second

// Process is a program that was started in the background.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	// err is set before done is closed.
	err error
}

// Start runs a program with its output appended to the file log.
func Start(log, program string, args ...string) (*Process, error) {
	return StartCommand(log, exec.Command(program, args...))
}

// StartCommand is Start for a command that needs its own environment or folder.
func StartCommand(log string, cmd *exec.Cmd) (*Process, error) {
	if err := os.MkdirAll(filepath.Dir(log), 0o700); err != nil {
		return nil, err
	}
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	p, err := start(cmd)
	if err != nil {
		return nil, err
	}
	p.log = log
	return p, nil
}

// Run runs cmd to its end. If ctx ends first, it kills cmd and everything that cmd started.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Kill()
		return context.Cause(ctx)
	}
}

func start(cmd *exec.Cmd) (*Process, error) {
	// In a group of its own, the program misses the terminal's Ctrl-C, so its parent decides the order
	// in which things end.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends Pdeathsig when the thread that forked ends, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", filepath.Base(cmd.Path), err)
	}
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the program is still there. A nil Process is not.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Signal sends a signal, such as SIGSTOP or SIGCONT, to the program and its children.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal) // It fails only if they have just ended.
	}
}

// Kill ends the program with SIGKILL, and returns once it is gone. On a nil Process it does nothing.
func (p *Process) Kill() {
	if p != nil {
		p.Signal(syscall.SIGKILL)
		<-p.done
	}
}

// Terminate ends the program as a kubelet would, with SIGTERM and later SIGKILL, and returns how it ended.
func (p *Process) Terminate() error {
	if p == nil {
		return nil
	}
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(stopGrace):
		p.Kill()
	}
	return p.err
}

// Await polls ready until it returns nil. It gives up at once, quoting the log, if the program ends.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.done:
			cancel(fmt.Errorf("it ended (%s)", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := Poll(ctx, filepath.Base(p.cmd.Path)+" to be ready", ready); err != nil {
		return fmt.Errorf("%w\nthe end of %s:\n%s", err, p.log, Tail(p.log, 20))
	}
	return nil
}

// RSS returns the program's resident memory, in bytes.
func (p *Process) RSS() (int64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.PID()))
	if err != nil {
		return 0, err
	}
	var size, resident int64
	_, err = fmt.Sscan(string(statm), &size, &resident)
	return resident * int64(os.Getpagesize()), err
}

// Tail returns the last lines of a log, or why it cannot be read.
func Tail(log string, lines int) string {
	data, err := os.ReadFile(log)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimRight(string(data), "\n"), "\n")
	return strings.Join(all[max(len(all)-lines, 0):], "\n")
}
