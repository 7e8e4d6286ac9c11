package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/figures"
	"plinth.dev/plinth/e2e/process"
)

func benchCommand() *cli.Command {
	return &cli.Command{
		Name: "bench", ArgsUsage: "[PACKAGE...]", Usage: "run every BenchmarkFigure, one at a time, and write the figures to bench.json",
		Action: bench,
	}
}

func bench(c *cli.Context) error {
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	patterns := c.Args().Slice()
	if len(patterns) == 0 {
		patterns = []string{"./..."}
	}
	// Old figures must not pass for new ones if this run is cut short.
	file := filepath.Join(root, "bench.json")
	if err := os.RemoveAll(file); err != nil {
		return err
	}
	var output bytes.Buffer
	cmd := exec.Command("go", append([]string{"test", "-run=^$", "-bench=^BenchmarkFigure", "-benchtime=1x", "-p=1", "-vet=off", "-timeout=30m"}, patterns...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, io.MultiWriter(c.App.Writer, &output), c.App.ErrWriter
	failed := process.Run(c.Context, cmd)
	if c.Err() != nil {
		return failed
	}
	found, err := figures.Parse(output.String())
	if err != nil {
		return errors.Join(failed, err)
	}
	data, err := json.MarshalIndent(found, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(file, append(data, '\n'), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "\n%s:\n%s\n", file, data)
	if failed != nil {
		return fmt.Errorf("a benchmark failed, so figures are missing: %w", failed)
	}
	return nil
}
