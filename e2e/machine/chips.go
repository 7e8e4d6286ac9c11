package machine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
)

// Chip is a kind of TPM.
type Chip string

// The kinds. The zero value is Certified.
const (
	// Certified has endorsement certificates that chain to Roots.
	Certified Chip = ""
	// Foreign has certificates from another maker.
	Foreign Chip = "foreign"
	// Uncertified has endorsement keys and no certificates.
	Uncertified Chip = "uncertified"
	// NoChip is an empty socket.
	NoChip Chip = "none"
)

// ParseChip returns the kind with a name.
func ParseChip(name string) (Chip, error) {
	switch chip := Chip(name); chip {
	case "certified":
		return Certified, nil
	case Foreign, Uncertified, NoChip:
		return chip, nil
	}
	return "", fmt.Errorf("there is no kind of TPM %q: the choices are certified, %s, %s and %s", name, Foreign, Uncertified, NoChip)
}

// stateFile is all that swtpm keeps of a TPM that is off.
const stateFile = "tpm2-00.permall"

// Making a TPM takes most of a second, so each is made once and kept in the user's cache folder. A process
// takes copies of them in order, and so never has the same one twice.
var stock struct {
	sync.Mutex
	taken map[Chip]int
}

// SwapTPM powers the machine off and fits a TPM that no other machine of this process has had.
func (m *Machine) SwapTPM(ctx context.Context, chip Chip) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.powerOff()
	m.chip = chip
	if err := errors.Join(os.RemoveAll(filepath.Join(m.Dir, stateDir)), os.RemoveAll(filepath.Join(m.Dir, socketFile))); err != nil || chip == NoChip {
		return err
	}
	stock.Lock()
	if stock.taken == nil {
		stock.taken = map[Chip]int{}
	}
	serial := stock.taken[chip]
	stock.taken[chip]++
	stock.Unlock()

	factory, err := chip.manufacture(ctx, serial)
	if err != nil {
		return err
	}
	state, err := os.ReadFile(filepath.Join(factory, strconv.Itoa(serial)))
	if err != nil {
		return err
	}
	return m.WriteFile(filepath.Join(stateDir, stateFile), state)
}

// Roots returns the CA certificates of the maker of Certified TPMs, in PEM: its root and its issuer.
func Roots(ctx context.Context) ([]byte, error) {
	factory, err := Certified.manufacture(ctx, 0)
	if err != nil {
		return nil, err
	}
	root, rootErr := os.ReadFile(filepath.Join(factory, "swtpm-localca-rootca-cert.pem"))
	issuer, issuerErr := os.ReadFile(filepath.Join(factory, "issuercert.pem"))
	return append(root, issuer...), errors.Join(rootErr, issuerErr)
}

// manufacture makes sure that the factory of this kind of chip holds the state of one, in a file named
// after its serial number, and returns the factory's folder.
func (c Chip) manufacture(ctx context.Context, serial int) (factory string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	factory = filepath.Join(cache, "plinth", "tpms", "maker"+string(c))
	product := filepath.Join(factory, strconv.Itoa(serial))
	unlock, err := process.Lock(ctx, factory+".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(product); err == nil {
		return factory, nil
	}
	// The CA is made along with the first TPM. Without that TPM, it may be half made.
	if _, err := os.Stat(filepath.Join(factory, "0")); err != nil {
		if err := os.RemoveAll(factory); err != nil {
			return "", err
		}
		if err := c.setUp(ctx, factory, filepath.Join(factory, "0")); err != nil || serial == 0 {
			return factory, err
		}
	}
	return factory, c.setUp(ctx, factory, product)
}

func (c Chip) setUp(ctx context.Context, factory, product string) error {
	swtpm, swtpmErr := tools.Swtpm.Path(ctx)
	setup, setupErr := tools.SwtpmSetup.Path(ctx)
	if err := errors.Join(swtpmErr, setupErr, os.MkdirAll(factory, 0o700)); err != nil {
		return err
	}
	// The default configuration keeps its CA under /var/lib, which takes root.
	for name, content := range map[string]string{
		"setup.conf": "create_certs_tool = " + filepath.Join(filepath.Dir(setup), "swtpm_localca") +
			"\ncreate_certs_tool_config = ca.conf\ncreate_certs_tool_options = ca.options\n",
		"ca.conf":    "statedir = .\nsigningkey = ./signkey.pem\nissuercert = ./issuercert.pem\ncertserial = ./certserial\n",
		"ca.options": "--platform-manufacturer Plinth\n--platform-version 1\n--platform-model testbed\n",
	} {
		if err := os.WriteFile(filepath.Join(factory, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	keys := "--create-ek-cert"
	if c == Uncertified {
		keys = "--createek"
	}
	var output bytes.Buffer
	cmd := exec.Command(setup, "--tpm2", "--tpm", swtpm+" socket", "--config", "setup.conf", "--tpmstate", ".",
		"--overwrite", keys, "--lock-nvram", "--pcr-banks", "sha256")
	cmd.Dir, cmd.Stdout, cmd.Stderr = factory, &output, &output
	if err := process.Run(ctx, cmd); err != nil {
		return fmt.Errorf("making a TPM with swtpm_setup in %s: %w\n%s", factory, err, &output)
	}
	return os.Rename(filepath.Join(factory, stateFile), product)
}
