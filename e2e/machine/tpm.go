package machine

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
	"github.com/google/go-tpm/tpm2/transport/linuxudstpm"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
)

const (
	socketFile = "tpm.sock"
	stateDir   = "tpm"
	// endorsementHandle is where swtpm_setup leaves the RSA endorsement key, as the TCG asks.
	endorsementHandle = tpm2.TPMHandle(0x81010001)
)

// Socket returns the path of the TPM's socket. swtpm serves one connection at a time, so a client must
// connect for each command.
func (m *Machine) Socket() string { return filepath.Join(m.shortDir, socketFile) }

// TPMState returns the folder in which swtpm keeps the TPM. While the machine is off, another swtpm may use it.
func (m *Machine) TPMState() string { return filepath.Join(m.Dir, stateDir) }

func (m *Machine) startTPM(ctx context.Context) error {
	program, err := tools.Swtpm.Path(ctx)
	if err != nil {
		return err
	}
	// Relative paths keep the socket's address short, and commas in Dir out of swtpm's options.
	cmd := exec.Command(program, "socket", "--tpm2", "--tpmstate", "dir="+stateDir,
		"--server", "type=unixio,path="+socketFile, "--flags", "not-need-init,startup-clear")
	cmd.Dir = m.Dir
	if m.swtpm, err = process.StartCommand(filepath.Join(m.Dir, "swtpm.log"), cmd); err != nil {
		return err
	}
	return m.swtpm.Await(ctx, func(context.Context) error {
		return m.withTPM(func(tpm transport.TPM) error {
			_, err := tpm2.GetRandom{BytesRequested: 1}.Execute(tpm)
			return err
		})
	})
}

func (m *Machine) powerOff() {
	// A TPM counts a loss of power as a failed authorisation, and locks out after a few. If it is off
	// already, there is nothing to tell it.
	_ = m.withTPM(func(tpm transport.TPM) error {
		_, err := tpm2.Shutdown{ShutdownType: tpm2.TPMSUClear}.Execute(tpm)
		return err
	})
	m.swtpm.Kill()
}

func (m *Machine) checkTPM() error {
	if m.chip == NoChip {
		return errors.New("the machine has no TPM")
	}
	if !m.swtpm.Running() {
		return errors.New("the machine is off")
	}
	return nil
}

func (m *Machine) withTPM(do func(transport.TPM) error) error {
	if err := m.checkTPM(); err != nil {
		return err
	}
	tpm, err := linuxudstpm.Open(m.Socket())
	if err != nil {
		return err
	}
	defer tpm.Close()
	return do(tpm)
}

// WithTPM lets a test send commands of its own, between the agent's.
func (m *Machine) WithTPM(do func(transport.TPM) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.withTPM(do)
}

// extension is one TPM2_PCR_Extend of the SHA-256 bank, the only one that is active.
type extension struct {
	pcr    int
	digest []byte
}

func (m *Machine) extend(extensions ...extension) error {
	return m.withTPM(func(tpm transport.TPM) error {
		for _, e := range extensions {
			if _, err := (tpm2.PCRExtend{
				PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(e.pcr), Auth: tpm2.PasswordAuth(nil)},
				Digests:   tpm2.TPMLDigestValues{Digests: []tpm2.TPMTHA{{HashAlg: tpm2.TPMAlgSHA256, Digest: e.digest}}},
			}).Execute(tpm); err != nil {
				return fmt.Errorf("extending PCR %d: %w", e.pcr, err)
			}
		}
		return nil
	})
}

// EndorsementKey returns the hash by which an Enrollment names the TPM. The machine must be on.
func (m *Machine) EndorsementKey() (hash v1alpha1.KeyHash, err error) {
	err = m.WithTPM(func(tpm transport.TPM) error {
		key, err := tpm2.ReadPublic{ObjectHandle: endorsementHandle}.Execute(tpm)
		if err != nil {
			return fmt.Errorf("reading the endorsement key: %w", err)
		}
		hash, err = ekcert.KeyHash(key.OutPublic.Bytes())
		return err
	})
	return hash, err
}
