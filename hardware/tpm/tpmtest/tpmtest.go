// Package tpmtest runs swtpm for the tests of one TPM, and lets them provision it, cut its power and
// stand between it and its user. swtpm and swtpm_setup must be on PATH, where `make test` puts them.
package tpmtest

import (
	"crypto"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport"
	"github.com/google/go-tpm/tpm2/transport/linuxudstpm"
)

const patience = time.Minute

// Chip is one swtpm, with no resource manager.
type Chip struct {
	// Socket is where it listens while it is on.
	Socket string

	t     testing.TB
	dir   string
	swtpm *exec.Cmd
}

// New starts a TPM that ends with the test. With setup, swtpm_setup makes it, with those flags.
// Without, it has no keys, nothing in NV, and every bank.
func New(t testing.TB, setup ...string) *Chip {
	t.Helper()
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "tpm") //nolint:usetesting // See above.
	if err != nil {
		t.Fatal(err)
	}
	c := &Chip{Socket: filepath.Join(dir, "socket"), t: t, dir: dir}
	t.Cleanup(func() {
		c.CutPower()
		os.RemoveAll(dir)
	})
	if len(setup) > 0 {
		args := append([]string{"--tpm2", "--tpmstate", dir, "--config", os.DevNull}, setup...)
		if output, err := exec.Command("swtpm_setup", args...).CombinedOutput(); err != nil {
			t.Fatalf("swtpm_setup: %v\n%s", err, output)
		}
	}
	c.PowerOn()
	return c
}

// PowerOn starts the TPM up, as firmware would.
func (c *Chip) PowerOn() {
	c.t.Helper()
	c.PowerOnWithoutStartup()
	Must(tpm2.Startup{StartupType: tpm2.TPMSUClear}.Execute(c))(c.t)
}

// PowerOnWithoutStartup leaves the TPM waiting for TPM2_Startup.
func (c *Chip) PowerOnWithoutStartup() {
	c.t.Helper()
	c.swtpm = exec.Command("swtpm", "socket", "--tpm2", "--tpmstate", "dir="+c.dir, "--server", "type=unixio,path="+c.Socket, "--flags", "not-need-init")
	c.swtpm.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := c.swtpm.Start(); err != nil {
		c.swtpm = nil
		c.t.Fatalf("starting swtpm: %v", err)
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		if _, err := (tpm2.ReadClock{}).Execute(c); errors.Is(err, tpm2.TPMRCInitialize) {
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("swtpm does not answer: %v", err)
		}
	}
}

// CutPower stops the TPM without TPM2_Shutdown.
func (c *Chip) CutPower() {
	if c.swtpm != nil {
		// Wait reports the kill.
		_, _ = c.swtpm.Process.Kill(), c.swtpm.Wait()
		c.swtpm = nil
		os.Remove(c.Socket)
	}
}

// Reset cuts the power and puts it back.
func (c *Chip) Reset() {
	c.t.Helper()
	c.CutPower()
	c.PowerOn()
}

// Send makes a Chip a go-tpm transport.
func (c *Chip) Send(command []byte) ([]byte, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		socket, err := linuxudstpm.Open(c.Socket)
		if err != nil {
			return nil, err
		}
		response, err := socket.Send(command)
		socket.Close()
		// Only two callers can wait for swtpm at a time.
		if !errors.Is(err, syscall.EAGAIN) || time.Now().After(deadline) {
			return response, err
		}
	}
}

var _ transport.TPM = (*Chip)(nil)

// Must fails a test on an error: Must(f())(t) is the result of f.
func Must[T any](result T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

// Extend extends a PCR of the SHA-256 bank. It may be called from any goroutine.
func (c *Chip) Extend(pcr int, digest []byte) { c.ExtendBank(tpm2.TPMAlgSHA256, pcr, digest) }

// ExtendBank extends a PCR of one bank.
func (c *Chip) ExtendBank(bank tpm2.TPMAlgID, pcr int, digest []byte) {
	if _, err := (tpm2.PCRExtend{
		PCRHandle: tpm2.AuthHandle{Handle: tpm2.TPMHandle(pcr), Auth: tpm2.PasswordAuth(nil)},
		Digests:   tpm2.TPMLDigestValues{Digests: []tpm2.TPMTHA{{HashAlg: bank, Digest: digest}}},
	}).Execute(c); err != nil {
		c.t.Errorf("extending PCR %d: %v", pcr, err)
	}
}

// Digest returns something to extend a bank with.
func Digest(bank crypto.Hash, of string) []byte {
	hash := bank.New()
	hash.Write([]byte(of))
	return hash.Sum(nil)
}

// Handles lists the handles of one type that are in use.
func (c *Chip) Handles(kind tpm2.TPMHT) []tpm2.TPMHandle {
	c.t.Helper()
	response := Must(tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(kind) << 24, PropertyCount: 128}.Execute(c))(c.t)
	return Must(response.CapabilityData.Data.Handles())(c.t).Handle
}

// SetPassword sets the password of a hierarchy that has none.
func (c *Chip) SetPassword(hierarchy tpm2.TPMHandle, password string) {
	c.t.Helper()
	Must(tpm2.HierarchyChangeAuth{AuthHandle: hierarchy, NewAuth: tpm2.TPM2BAuth{Buffer: []byte(password)}}.Execute(c))(c.t)
}

// LockOut guesses a key's password until the TPM refuses further guesses.
func (c *Chip) LockOut() {
	c.t.Helper()
	template := tpm2.ECCSRKTemplate
	template.ObjectAttributes.NoDA = false
	key := Must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHOwner, InPublic: tpm2.New2B(template)}.Execute(c))(c.t)
	defer func() { Must(tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(c))(c.t) }()
	for {
		guess := tpm2.AuthHandle{Handle: key.ObjectHandle, Name: key.Name, Auth: tpm2.PasswordAuth([]byte("guess"))}
		if _, err := (tpm2.Create{ParentHandle: guess, InPublic: tpm2.New2B(template)}).Execute(c); errors.Is(err, tpm2.TPMRCLockout) {
			return
		} else if !errors.Is(err, tpm2.TPMRCAuthFail) {
			c.t.Fatalf("a wrong password gave %v", err)
		}
	}
}
