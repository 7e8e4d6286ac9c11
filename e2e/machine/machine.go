// Package machine plays a node's hardware and kernel: a swtpm with a recorded boot replayed into it,
// and folders that stand for securityfs, sysfs and procfs.
package machine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/uuid"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/sampleboot"
)

// The folders and files that an agent reads, from Dir.
const (
	SecurityFS = "securityfs"
	SysFS      = "sysfs"
	ProcFS     = "procfs"

	EventLogFile = SecurityFS + "/tpm0/binary_bios_measurements"
	IMAFile      = SecurityFS + "/ima/binary_runtime_measurements"
	BootIDFile   = ProcFS + "/sys/kernel/random/boot_id"
)

// platform is what every machine says of itself.
var platform = map[string]string{
	SysFS + "/class/dmi/id/sys_vendor":   "QEMU\n",
	SysFS + "/class/dmi/id/product_name": "Standard PC (Q35 + ICH9, 2009)\n",
	ProcFS + "/cpuinfo":                  "processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t\t: fpu sse sse2 hypervisor\n\n",
	ProcFS + "/modules":                  "overlay 163840 0 - Live 0x0000000000000000\n",
}

// Machine is one computer.
type Machine struct {
	// Dir holds its files and its TPM's state.
	Dir string

	// shortDir is Dir by a name that fits in a socket's address.
	shortDir string
	release  func()

	// mu guards the rest, and keeps the IMA log in the order of PCR 10.
	mu     sync.Mutex
	chip   Chip
	swtpm  *process.Process
	bootID string
}

// New builds a machine in dir. It is off until Boot.
func New(ctx context.Context, dir string, chip Chip) (m *Machine, err error) {
	m = &Machine{Dir: dir}
	for name, content := range platform {
		if err := m.WriteFile(name, []byte(content)); err != nil {
			return nil, err
		}
	}
	if err := m.SwapTPM(ctx, chip); err != nil {
		return nil, err
	}
	if m.shortDir, m.release, err = process.ShortPath(dir); err != nil {
		return nil, err
	}
	return m, nil
}

// Close powers the machine off for good. Its folder stays.
func (m *Machine) Close() {
	m.PowerOff()
	m.release()
}

// WriteFile sets what the kernel shows in one file, named from Dir.
func (m *Machine) WriteFile(name string, content []byte) error {
	path := filepath.Join(m.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// BootID returns the kernel's ID of this boot.
func (m *Machine) BootID() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.bootID
}

// CheckBoot refuses a name that no recorded boot has.
func CheckBoot(boot sampleboot.Boot) error {
	if !slices.Contains(sampleboot.All, boot) {
		return fmt.Errorf("there is no boot %q: the choices are %q", boot, sampleboot.All)
	}
	return nil
}

// Boot resets the machine and replays a recorded boot. sampleboot.NoEventLog, whose events nobody
// knows, is played as sampleboot.Good with the boot log hidden.
func (m *Machine) Boot(ctx context.Context, boot sampleboot.Boot) error {
	if err := CheckBoot(boot); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.powerOff()
	m.bootID = string(uuid.NewUUID())
	lockdown := "none [integrity] confidentiality\n"
	if boot == sampleboot.SecureBootOff {
		lockdown = "[none] integrity confidentiality\n"
	}
	if err := errors.Join(
		os.RemoveAll(filepath.Join(m.Dir, SecurityFS)),
		m.WriteFile(SecurityFS+"/lockdown", []byte(lockdown)),
		m.WriteFile(BootIDFile, []byte(m.bootID+"\n")),
	); err != nil || m.chip == NoChip {
		return err
	}
	if boot == sampleboot.NoEventLog {
		boot = sampleboot.Good
	} else if err := m.WriteFile(EventLogFile, boot.EventLog()); err != nil {
		return err
	}
	if err := m.WriteFile(IMAFile, boot.IMA()); err != nil {
		return err
	}
	if err := m.startTPM(ctx); err != nil {
		return err
	}
	if err := m.replay(boot); err != nil {
		return fmt.Errorf("replaying the boot %s: %w", boot, err)
	}
	return nil
}

// PowerOff shuts the machine down in good order.
func (m *Machine) PowerOff() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.powerOff()
}

// Extend extends a PCR, and logs nothing.
func (m *Machine) Extend(pcr int, digest [sha256.Size]byte) error {
	if pcr < 0 || pcr > 16 && pcr != 23 {
		return fmt.Errorf("PCR %d cannot be extended: the choices are 0 to 16 and 23", pcr)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.extend(extension{pcr, digest[:]})
}

// Measure does what the kernel's IMA does when a file with this SHA-256 is run: it adds an entry to
// the log, and then extends PCR 10.
func (m *Machine) Measure(path string, digest [sha256.Size]byte) error {
	entry, extension := imaEntry(path, digest)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.checkTPM(); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(m.Dir, IMAFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = log.Write(entry)
	if err := errors.Join(err, log.Close()); err != nil {
		return err
	}
	return m.extend(extension)
}
