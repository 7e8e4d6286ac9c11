package main

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/wire"
)

func saveEvidence(o *options, stdout, stderr io.Writer) error {
	nonce, err := parseNonce(o.nonce)
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: o.logLevel}))
	machine, err := o.hardware(log)
	if err != nil {
		return err
	}
	defer machine.TPM.Close()
	evidence, err := machine.Gather(nonce, !o.noIMA)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	evidence.Node = cmp.Or(o.node, host)
	for _, problem := range evidence.SelfReported.Problems {
		fmt.Fprintf(stderr, "%s: warning: %s\n", program, problem.Message)
	}
	if path := o.file; path != "" && path != "-" {
		if err := writeFile(path, evidence); err != nil {
			return fmt.Errorf("saving the evidence to %s: %w", path, err)
		}
		return nil
	}
	return evidence.Write(stdout)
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
