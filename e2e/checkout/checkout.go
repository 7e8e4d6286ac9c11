// Package checkout finds Plinth's source tree and builds its programs.
package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"

	"plinth.dev/plinth/e2e/process"
)

// Program is the folder of one of Plinth's programs.
type Program string

// The programs.
const (
	CLI        Program = "pkg/cmd/plinth"
	Agent      Program = "agent/cmd/plinth-agent"
	Aggregator Program = "aggregator/cmd/plinth-aggregator"
	Testbed    Program = "e2e/cmd/plinth-testbed"
)

// ChartDir is the chart's folder, from the root.
const ChartDir = "deploy/plinth"

// Root returns the top of the source tree that holds the running program, or else the working folder.
var Root = sync.OnceValues(func() (string, error) {
	executable, _ := os.Executable()
	working, _ := os.Getwd()
	for _, dir := range []string{executable, working} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, ChartDir, "Chart.yaml")); err == nil {
				return dir, nil
			}
		}
	}
	return "", errors.New("the testbed needs Plinth's source tree: run it from there")
})

// built holds the path of each Program that this process has brought up to date.
var built sync.Map

// Build brings the program in bin/ up to date with its source, once in a process, and returns its path.
// The go command links nothing that is current, so test packages share one build.
func (p Program) Build(ctx context.Context) (string, error) {
	if file, ok := built.Load(p); ok {
		return file.(string), nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	file := filepath.Join(root, "bin", path.Base(string(p)))
	unlock, err := process.Lock(ctx, filepath.Join(root, "bin", "."+path.Base(string(p))+".lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	var output bytes.Buffer
	cmd := exec.Command("go", "build", "-o", file, "./"+string(p))
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := process.Run(ctx, cmd); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", p, err, &output)
	}
	built.Store(p, file)
	return file, nil
}

// DependOnSources keeps `go test` from reusing a result after the programs have changed. It knows of the
// folders that a running test has read, and nothing of what a child process compiled.
var DependOnSources = sync.OnceValue(func() error {
	root, err := Root()
	if err != nil {
		return err
	}
	var failures []error
	for _, dir := range []string{"agent", "aggregator", "deploy", "e2e", "hardware", "pkg", "go.mod"} {
		err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err })
		if !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
})
