package tpm

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quote"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// pcrCount is how many PCRs a PC's TPM has in a bank.
	pcrCount = 24
	// RuntimePCR is the one that IMA extends for as long as the kernel runs.
	RuntimePCR = 10
	// BootPCRs is the mask of those that record the boot: 0 to 15, but for RuntimePCR.
	BootPCRs uint32 = 0xffff &^ (1 << RuntimePCR)
)

// Epoch tells one run of a TPM from the next: a reboot raises Resets, and waking from sleep Restarts.
type Epoch struct{ Resets, Restarts uint32 }

func epochOf(clock tpm2.TPMSClockInfo) Epoch { return Epoch{clock.ResetCount, clock.RestartCount} }

// layout is the allocation of PCRs, which only a reset can change.
type layout struct {
	epoch Epoch
	// banks are sorted by name.
	banks []wire.Selection
}

// narrow returns the allocated PCRs that are in mask.
func (l *layout) narrow(mask uint32) []wire.Selection {
	banks := slices.Clone(l.banks)
	for i := range banks {
		banks[i].Mask &= mask
	}
	return banks
}

// check refuses PCRs that are not allocated, which the TPM would leave out without a word.
func (l *layout) check(selection []wire.Selection) error {
	for _, s := range selection {
		if !slices.ContainsFunc(l.banks, func(b wire.Selection) bool { return b.Bank == s.Bank && s.Mask&^b.Mask == 0 }) {
			return reason.Errorf(reason.NoUsableBank, "the TPM does not have PCRs %#x of bank %.16q; switch that bank on in the firmware's settings", s.Mask, s.Bank)
		}
	}
	return nil
}

type register struct {
	bank  v1alpha1.Bank
	index int
}

func registers(selection []wire.Selection) iter.Seq[register] {
	return func(yield func(register) bool) {
		for _, s := range selection {
			for index := range pcrCount {
				if s.Mask&(1<<index) != 0 && !yield(register{s.Bank, index}) {
					return
				}
			}
		}
	}
}

// State is the PCRs of every bank, as they were read.
type State struct {
	Epoch
	// Counter is what Counter would have returned before the first PCR was read.
	Counter uint32

	layout *layout
	values map[register][]byte
}

// Boot returns the values of BootPCRs in every bank, end to end.
func (s *State) Boot() []byte { return s.join(s.layout.narrow(BootPCRs)) }

// Runtime returns the values of RuntimePCR in every bank, end to end.
func (s *State) Runtime() []byte { return s.join(s.layout.narrow(1 << RuntimePCR)) }

func (s *State) join(selection []wire.Selection) (values []byte) {
	for r := range registers(selection) {
		values = append(values, s.values[r]...)
	}
	return values
}

// Counter returns a number that moves whenever one of PCRs 0 to 15 does. It takes one small command.
// It starts again at a reset, so it can come back to the same value.
func (t *TPM) Counter() (uint32, error) {
	return with(t, "reading PCRs", func() (uint32, error) {
		response, err := tpm2.PCRRead{}.Execute(t.plain)
		if err != nil {
			return 0, err
		}
		return response.PCRUpdateCounter, nil
	})
}

// State reads PCRs 0 to 15 of every bank.
func (t *TPM) State() (*State, error) {
	return with(t, "reading PCRs", func() (*State, error) { return t.state(nil) })
}

// state reads PCRs 0 to 15 of every bank, and those of extra.
func (t *TPM) state(extra []wire.Selection) (*State, error) {
	layout, err := t.currentLayout()
	if err != nil {
		return nil, err
	}
	if err := layout.check(extra); err != nil {
		return nil, err
	}
	state := &State{Epoch: layout.epoch, layout: layout, values: map[register][]byte{}}
	steady := layout.narrow(BootPCRs)
	for i := range steady {
		for _, s := range extra {
			if s.Bank == steady[i].Bank {
				steady[i].Mask |= s.Mask &^ (1 << RuntimePCR)
			}
		}
	}
	if state.Counter, err = t.read(steady, state.values); err != nil {
		return nil, err
	}
	// RuntimePCR comes last, to leave it the least time to move before a quote.
	if _, err := t.read(layout.narrow(1<<RuntimePCR), state.values); err != nil {
		return nil, err
	}
	return state, nil
}

func (t *TPM) currentLayout() (*layout, error) {
	clock, err := tpm2.ReadClock{}.Execute(t.plain)
	if err != nil {
		return nil, err
	}
	epoch := epochOf(clock.CurrentTime.ClockInfo)
	if t.layout != nil && t.layout.epoch == epoch {
		return t.layout, nil
	}
	response, err := tpm2.GetCapability{Capability: tpm2.TPMCapPCRs, PropertyCount: 1}.Execute(t.plain)
	if err != nil {
		return nil, err
	}
	assigned, err := response.CapabilityData.Data.AssignedPCR()
	if err != nil {
		return nil, err
	}
	t.layout = &layout{epoch: epoch}
	for _, bank := range slices.Sorted(slices.Values(v1alpha1.Banks)) {
		for _, s := range assigned.PCRSelections {
			// A TPM lists every bank that it could have, with no PCRs in those that are off.
			if s.Hash == quote.Algorithm(bank) && maskOf(s) != 0 {
				t.layout.banks = append(t.layout.banks, wire.Selection{Bank: bank, Mask: maskOf(s)})
			}
		}
	}
	return t.layout, nil
}

// read puts the selected PCRs into values, and returns the update counter from before the first.
// Each bank may be selected once.
func (t *TPM) read(selection []wire.Selection, values map[register][]byte) (counter uint32, err error) {
	left := slices.Clone(selection)
	// One command returns at most eight values, and says which.
	for first := true; slices.ContainsFunc(left, func(s wire.Selection) bool { return s.Mask != 0 }); first = false {
		response, err := tpm2.PCRRead{PCRSelectionIn: encode(left)}.Execute(t.plain)
		if err != nil {
			return 0, err
		}
		if first {
			counter = response.PCRUpdateCounter
		}
		var got []wire.Selection
		for _, s := range response.PCRSelectionOut.PCRSelections {
			if i := slices.IndexFunc(left, func(l wire.Selection) bool { return quote.Algorithm(l.Bank) == s.Hash }); i >= 0 {
				got = append(got, wire.Selection{Bank: left[i].Bank, Mask: left[i].Mask & maskOf(s)})
				left[i].Mask &^= maskOf(s)
			}
		}
		read, digests := slices.Collect(registers(got)), response.PCRValues.Digests
		if len(read) == 0 {
			t.layout = nil
			return 0, errors.New("it did not return PCRs that it says are allocated")
		} else if len(read) != len(digests) {
			return 0, fmt.Errorf("it returned %d values for %d PCRs", len(digests), len(read))
		}
		for i, r := range read {
			values[r] = digests[i].Buffer
		}
	}
	return counter, nil
}

func encode(selection []wire.Selection) (list tpm2.TPMLPCRSelection) {
	for _, s := range selection {
		list.PCRSelections = append(list.PCRSelections, tpm2.TPMSPCRSelection{
			Hash: quote.Algorithm(s.Bank), PCRSelect: []byte{byte(s.Mask), byte(s.Mask >> 8), byte(s.Mask >> 16)},
		})
	}
	return list
}

func maskOf(s tpm2.TPMSPCRSelection) (mask uint32) {
	for i, bits := range s.PCRSelect[:min(len(s.PCRSelect), pcrCount/8)] {
		mask |= uint32(bits) << (8 * i)
	}
	return mask
}
