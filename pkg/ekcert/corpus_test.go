package ekcert

import (
	"path/filepath"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/corpus"
)

func TestCorpus(t *testing.T) {
	var roots certs
	for _, name := range corpus.Glob(t, "ekcerts/ca-*") {
		roots = append(roots, must(ParseBundle(corpus.Read(t, name)))...)
	}
	for _, name := range corpus.Glob(t, "ekcerts/[^c]*") {
		t.Run(name, func(t *testing.T) {
			cert, err := Parse(corpus.Read(t, name))
			if err != nil {
				t.Fatal(err)
			}
			// These are of TPM 1.2, and signed with SHA-1.
			if strings.HasPrefix(filepath.Base(name), "hirs-") {
				if tpm := Describe(cert); len(tpm.Manufacturer) != 3 || tpm.Model == "" {
					t.Errorf("got %+v", tpm)
				}
				return
			}
			if err := Verify(cert, nil, roots, now, false); err != nil {
				t.Error(err)
			}
			if Verify(cert, roots, certs{root.Certificate}, now, true) == nil {
				t.Error("it chains to another maker's root")
			}
		})
	}
	// The maker's own CAs lead on to a root that another company holds.
	global := must(ParseBundle(corpus.Read(t, "ekcerts/ca-GS_TPM_RT.pem")))
	if chain, err := Chain(must(Parse(corpus.Read(t, "ekcerts/stm-rsa-padded.der"))), roots, global, now, false); len(chain) != 4 {
		t.Errorf("got a chain of %d: %v", len(chain), err)
	}
}
