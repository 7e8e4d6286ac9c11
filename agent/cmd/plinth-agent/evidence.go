package main

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/wire"
)

func evidenceCommand() *cli.Command {
	return &cli.Command{
		Name:      "evidence",
		Usage:     "save this machine's evidence, for `plinth verify` and `plinth policy learn`",
		ArgsUsage: "[FILE]",
		Description: "Writes a quote, the boot log, the IMA log and the endorsement key as JSON, to FILE or to standard output.\n" +
			"It needs a TPM and no cluster, and usually root. --tpm, --securityfs, --sysfs, --procfs,\n" +
			"--endorsement-auth-file and --node-name (by default the host's name) apply.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "nonce", Usage: "quote these 32 `HEX` digits, chosen by whoever verifies, to prove that the evidence is new"},
			&cli.BoolFlag{Name: "no-ima", Usage: "leave out the IMA log, which names the files that were run"},
		},
		Action: saveEvidence,
	}
}

func saveEvidence(c *cli.Context) error {
	nonce, err := parseNonce(c.String("nonce"))
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(c.App.ErrWriter, &slog.HandlerOptions{Level: cmdline.LogLevel(c)}))
	machine, err := hardware(c, log)
	if err != nil {
		return err
	}
	defer machine.TPM.Close()
	evidence, err := machine.Gather(nonce, !c.Bool("no-ima"))
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	evidence.Node = cmp.Or(c.String("node-name"), host)
	for _, problem := range evidence.SelfReported.Problems {
		fmt.Fprintf(c.App.ErrWriter, "%s: warning: %s\n", c.App.Name, problem.Message)
	}
	if path := c.Args().First(); path != "" && path != "-" {
		if err := writeFile(path, evidence); err != nil {
			return fmt.Errorf("saving the evidence to %s: %w", path, err)
		}
		return nil
	}
	return evidence.Write(c.App.Writer)
}

func parseNonce(given string) ([]byte, error) {
	nonce := make([]byte, wire.NonceSize)
	if given == "" {
		_, err := rand.Read(nonce)
		return nonce, err
	}
	nonce, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(given)), "0x"))
	if err != nil || len(nonce) != wire.NonceSize {
		return nil, fmt.Errorf("--nonce must be %d hex digits, such as `openssl rand -hex %d` prints", 2*wire.NonceSize, wire.NonceSize)
	}
	return nonce, nil
}

// writeFile leaves an earlier file as it was unless the new one is whole. Only its owner can read it,
// as only root can read the logs.
func writeFile(path string, evidence *bundle.Bundle) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a plain file; name one, or leave FILE out and redirect the output")
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".evidence-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(evidence.Write(file), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
