package quote

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// BootMask selects the PCRs that software cannot reset.
	BootMask = 1<<16 - 1
	// ProbeMask selects PCRs 0 to 9. They show whether the firmware uses a bank, and IMA may take its
	// boot_aggregate over them in any bank.
	ProbeMask = 1<<10 - 1
)

// Select returns what to quote on a TPM with these banks: first the pinned bank, or else the best, and
// then a probe of each other one. The verifier chooses, so that a node cannot offer a bank that it filled.
func Select(allocated []v1alpha1.Bank, pinned v1alpha1.Bank) ([]wire.Selection, error) {
	usable := slices.DeleteFunc(slices.Clone(v1alpha1.Banks), func(b v1alpha1.Bank) bool { return !slices.Contains(allocated, b) })
	switch {
	case len(usable) == 0:
		return nil, reason.Errorf(reason.NoUsableBank, "the TPM has none of the PCR banks %v: activate sha256 in the firmware's setup", v1alpha1.Banks)
	case pinned == "":
		pinned = usable[0]
	case !slices.Contains(usable, pinned):
		return nil, reason.Errorf(reason.NoUsableBank, "the node enrolled with the PCR bank %s, and its TPM now has only %v: "+
			"activate that bank again, or delete the node's Enrollment", pinned, usable)
	}
	selection := []wire.Selection{{Bank: pinned, Mask: BootMask}}
	for _, bank := range usable {
		if bank != pinned {
			selection = append(selection, wire.Selection{Bank: bank, Mask: ProbeMask})
		}
	}
	return selection, nil
}

var algorithms = map[v1alpha1.Bank]tpm2.TPMAlgID{
	v1alpha1.SHA1:   tpm2.TPMAlgSHA1,
	v1alpha1.SHA256: tpm2.TPMAlgSHA256,
	v1alpha1.SHA384: tpm2.TPMAlgSHA384,
	v1alpha1.SHA512: tpm2.TPMAlgSHA512,
}

// Algorithm returns the TPM's number for a bank, or zero.
func Algorithm(bank v1alpha1.Bank) tpm2.TPMAlgID { return algorithms[bank] }

func bankOf(algorithm tpm2.TPMAlgID) v1alpha1.Bank {
	for _, bank := range v1alpha1.Banks {
		if algorithms[bank] == algorithm {
			return bank
		}
	}
	return v1alpha1.Bank(fmt.Sprintf("%#04x", uint16(algorithm)))
}

func describe(selection []wire.Selection) string {
	parts := make([]string, len(selection))
	for i, s := range selection {
		parts[i] = fmt.Sprintf("%s:%#06x", s.Bank, s.Mask)
	}
	return "[" + strings.Join(parts, " ") + "]"
}
