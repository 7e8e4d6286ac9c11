package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
)

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%s\nstderr:\n%s", r.Code, r.Stdout, r.Stderr)
}

// Plinth runs the CLI as an admin. An exit code is no error.
func (bed *Testbed) Plinth(ctx context.Context, stdin string, args ...string) (Result, error) {
	program, err := checkout.CLI.Build(ctx)
	if err != nil {
		return Result{}, err
	}
	return bed.Run(ctx, stdin, program, args...)
}

// Kubectl runs kubectl as an admin. An exit code is no error.
func (bed *Testbed) Kubectl(ctx context.Context, stdin string, args ...string) (Result, error) {
	program, err := tools.Kubectl.Path(ctx)
	if err != nil {
		return Result{}, err
	}
	return bed.Run(ctx, stdin, program, args...)
}

// Run runs any program with KUBECONFIG set to the admin's. An exit code is no error.
func (bed *Testbed) Run(ctx context.Context, stdin, program string, args ...string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+bed.Kubeconfig, "KUBECACHEDIR="+bed.Dir+"/kubectl-cache")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := process.Run(ctx, cmd)
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		result.Code, err = exit.ExitCode(), nil
	}
	return result, err
}
