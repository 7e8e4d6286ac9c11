// Package bundle is a node's evidence as a file, to be verified with no cluster.
package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// Format names this layout of the file.
	Format = "plinth.dev/evidence/v1"
	// MaxSize bounds a file, which leaves room for an IMA log of a million entries.
	MaxSize = 256 << 20
)

// Bundle is saved evidence. Nothing in it is verified.
type Bundle struct {
	// Node is self-reported.
	Node string `json:"node,omitempty"`
	// The quote's qualifying data is Binding.Qualify(Nonce). Binding is zero unless a connection was involved.
	Nonce   []byte       `json:"nonce"`
	Binding wire.Binding `json:"binding,omitzero"`

	Endorsement *wire.Endorsement `json:"endorsement,omitempty"`
	Key         *wire.Key         `json:"key"`
	Selection   []wire.Selection  `json:"selection"`
	// Quote has the boot log, if the node has one.
	Quote *wire.Quote `json:"quote"`
	// IMA is the whole binary IMA log, read after the quote.
	IMA          []byte                 `json:"ima,omitempty"`
	SelfReported *v1alpha1.SelfReported `json:"selfReported,omitempty"`
}

type file struct {
	Format string `json:"format"`
	*Bundle
}

// Challenge returns what a verifier would ask of a TPM with these banks.
func Challenge(banks []v1alpha1.Bank, nonce []byte) (*wire.Challenge, error) {
	selection, err := quote.Select(banks, "")
	if err != nil {
		return nil, err
	}
	return &wire.Challenge{Nonce: nonce, Selection: selection, BootLog: true}, nil
}

// Write saves the bundle as JSON.
func (b *Bundle) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(file{Format, b}); err != nil {
		return fmt.Errorf("writing the evidence: %w", err)
	}
	return nil
}

// Read loads what Write saved. The result has a Key and a Quote.
func Read(r io.Reader) (*Bundle, error) { return read(r, MaxSize) }

func read(r io.Reader, limit int64) (*Bundle, error) {
	limited := &io.LimitedReader{R: r, N: limit + 1}
	decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	f := file{Bundle: new(Bundle)}
	err := decoder.Decode(&f)
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("the evidence goes on past the limit of %d bytes", limit)
	case err != nil:
		return nil, fmt.Errorf("this is not the JSON that `plinth-agent evidence` saves: %w", err)
	case f.Format != Format:
		return nil, fmt.Errorf("the format is %.64q, and `plinth-agent evidence` saves %q", f.Format, Format)
	case f.Key == nil || f.Quote == nil:
		return nil, errors.New("the evidence lacks its key or its quote")
	case decoder.More():
		return nil, fmt.Errorf("more follows the evidence at offset %d: keep one node to a file", decoder.InputOffset())
	}
	return f.Bundle, nil
}
