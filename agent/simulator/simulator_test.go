package simulator

import (
	"context"
	"encoding/hex"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/hardware/tpm"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/verify"
	"plinth.dev/plinth/pkg/wire"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start runs a machine in the working folder, and returns the agent's driver for its TPM.
func start(t *testing.T, node string) (chip *tpm.TPM, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := (&Simulator{Node: node, Dir: ".", BootFile: "boot", Log: slog.New(slog.DiscardHandler)}).Run(ctx); err != nil {
			t.Error(err)
		}
	})
	chip = tpm.New(tpm.Options{Path: Socket})
	await(t, func() bool { _, err := chip.Counter(); return err == nil })
	return chip, func() { chip.Close(); cancel(); running.Wait() }
}

func await(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to hold")
		}
	}
}

func TestTheAgentsDriverEnrolsAndQuotesEachBoot(t *testing.T) {
	t.Chdir(t.TempDir())
	chip, stop := start(t, "node-1")
	defer stop()
	var binding wire.Binding
	key := must(chip.Key())
	if maker := must(chip.Info()).Manufacturer; maker != v1alpha1.SimulatedManufacturer || !softtpm.IsSimulated("", &v1alpha1.Proof{AttestationPublic: key.Public}) {
		t.Errorf("the TPM, made by %q, is not marked as simulated", maker)
	}
	activation := must(verify.NewActivation(must(chip.Endorsement("")), key, binding))
	secret := must(chip.Activate("", activation.Challenge().Credential, activation.Challenge().Seed))
	must(activation.Finish(&wire.Activated{Proof: binding.Prove(secret)}))

	verifier := must(verify.New(key, "", binding))
	for _, boot := range []sampleboot.Boot{sampleboot.Good, sampleboot.CmdlineChanged, sampleboot.SecureBootOff} {
		before := must(chip.Counter())
		if err := os.WriteFile("boot", []byte(boot), 0o600); err != nil {
			t.Fatal(err)
		}
		await(t, func() bool { return boot == sampleboot.Good || must(chip.Counter()) != before })
		challenge := verifier.Challenge()
		quote := must(chip.Quote(binding.Qualify(challenge.Nonce), challenge.Selection, nil))
		verified := must(verifier.Check(&wire.Quote{
			Attest: quote.Attest, Signature: quote.Signature, PCRs: quote.PCRs, BootLog: must(securityfs.New(SecurityFS, Socket).BootLog()),
		}))
		for i, value := range verified.PCRs {
			if got := hex.EncodeToString(value); got != boot.PCRs()[i] || verified.Bank != v1alpha1.SHA256 {
				t.Errorf("%s: PCR %d is %s, and was %s when the boot was recorded", boot, i, got, boot.PCRs()[i])
			}
		}
	}
}

func TestANodeKeepsItsTPMAndItsBootInANewPod(t *testing.T) {
	t.Chdir(t.TempDir())
	identify := func(node string) (string, tpm.Epoch) {
		chip, stop := start(t, node)
		defer stop()
		return string(must(chip.Endorsement("")).Public), must(chip.State()).Epoch
	}
	key, epoch := identify("node-1")
	if again, epochAgain := identify("node-1"); again != key || epochAgain != epoch {
		t.Error("a restart changed the TPM, or reset it")
	}
	if other, _ := identify("node-2"); other == key {
		t.Error("two nodes have one TPM")
	}
}
