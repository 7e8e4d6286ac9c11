// Package tpm asks a TPM 2.0 for its keys, its PCRs and its quotes.
//
// It changes nothing that lasts: it never starts, clears or takes ownership of the TPM, writes no NV
// index and makes no key persistent. It uses no authorisation whose failure, or whose interruption by
// a power cut, counts towards a lockout. Every error is a *reason.Error.
package tpm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/pkg/reason"
)

// DefaultPath is the first TPM, behind the kernel's resource manager.
const DefaultPath = "/dev/tpmrm0"

// Options says how to reach a TPM.
type Options struct {
	// Path is a resource manager's device, or the Unix socket of an emulator.
	Path string
	// EndorsementAuth is the password of the endorsement hierarchy, which is usually empty.
	EndorsementAuth []byte
	// Patience is how long a command waits for a busy TPM. The default is five seconds.
	Patience time.Duration
	// Log is told of what is odd about the TPM but can be worked around.
	Log *slog.Logger
}

// TPM is one TPM, which may come and go. Calls are safe for concurrent use, and run one at a time.
type TPM struct {
	options Options

	// mu guards the rest, and keeps the commands of one call together.
	mu sync.Mutex
	// plain is for commands that use no loaded object, and keys for the rest. The kernel swaps all of a
	// descriptor's objects in and out around each command, which would make a poll ten times dearer.
	// Both are nil until the TPM has been reached.
	plain, keys *channel
	// layout and ak are found on first use, and again once the TPM has been reset or out of reach.
	layout *layout
	ak     *object
	// derived holds the public area that each endorsement template gave, since a TPM can take a minute
	// to make one again. shown is the key that was last chosen. Both are about the TPM that has akName.
	derived map[string][]byte
	shown   *endorsementKey
	akName  string
	closed  bool
}

// New returns a TPM without touching it: each call connects if it has to.
func New(options Options) *TPM {
	options.Patience = cmp.Or(options.Patience, 5*time.Second)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &TPM{options: options, derived: map[string][]byte{}}
}

// Close unloads the attestation key. Later calls fail.
func (t *TPM) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ak != nil && t.holds(t.ak) {
		t.flush(t.ak.handle)
	}
	t.disconnect()
	t.closed = true
}

// with runs one call. doing completes "the TPM failed while ...".
func with[T any](t *TPM, doing string, call func() (T, error)) (result T, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err = t.connect(); err == nil {
		result, err = call()
		// What was loaded before a lost answer is unknown, so start again from nothing.
		if t.plain.broken || t.keys.broken || errors.Is(err, tpm2.TPMRCInitialize) {
			t.disconnect()
		}
	}
	if err != nil {
		return result, t.explain(doing, err)
	}
	return result, nil
}

func (t *TPM) connect() (err error) {
	if t.closed {
		return os.ErrClosed
	} else if t.plain != nil {
		return nil
	}
	plain, err := open(t.options.Path, t.options.Patience)
	if err != nil {
		return err
	}
	keys, err := open(t.options.Path, t.options.Patience)
	if err != nil {
		plain.close()
		return err
	}
	t.plain, t.keys = plain, keys
	return nil
}

func (t *TPM) disconnect() {
	if t.plain != nil {
		t.plain.close()
		t.keys.close()
	}
	t.plain, t.keys, t.layout, t.ak = nil, nil, nil, nil
}

// explain gives an error its reason and its way out.
func (t *TPM) explain(doing string, err error) error {
	path := t.options.Path
	switch {
	case reason.Of(err) != "":
		return err
	case isAny(err, fs.ErrNotExist, syscall.ENODEV, syscall.ENXIO, syscall.ECONNREFUSED):
		return reason.Errorf(reason.NoTPM, "there is no TPM 2.0 at %s (%w); switch it on in the firmware's settings, or give the virtual machine one", path, cause(err))
	case errors.Is(err, errNotATPM):
		return reason.Errorf(reason.NoTPM, "there is no TPM 2.0 at %s: %w; a container runtime makes a folder there if the host has no such device", path, err)
	case errors.Is(err, fs.ErrPermission):
		return reason.Errorf(reason.TPMFailed, "%s cannot be opened (%w); it takes root or the device's group, and in a container privilege or a device plugin", path, cause(err))
	case errors.Is(err, syscall.EBUSY):
		return reason.Errorf(reason.TPMBusy, "%s serves one user at a time; use the resource manager, %s", path, DefaultPath)
	case errors.Is(err, tpm2.TPMRCInitialize):
		return reason.Errorf(reason.TPMBusy, "the TPM at %s has not been started up since its reset, which is the firmware's job", path)
	case isAny(err, tpm2.TPMRCObjectMemory, tpm2.TPMRCSessionMemory, tpm2.TPMRCSessionHandles, tpm2.TPMRCMemory):
		return reason.Errorf(reason.TPMBusy, "other programs' keys or sessions fill the TPM at %s; stop them, or run tpm2_flushcontext", path)
	case isBusy(err) || isAny(err, os.ErrDeadlineExceeded, syscall.ETIME):
		return reason.Errorf(reason.TPMBusy, "the TPM at %s stayed busy while %s (%w); another program may be holding it", path, doing, cause(err))
	case errors.Is(err, tpm2.TPMRCLockout):
		return t.lockedOut()
	case isAny(err, tpm2.TPMRCBadAuth, tpm2.TPMRCAuthFail):
		return reason.Errorf(reason.TPMAuthRequired, "the endorsement hierarchy of the TPM at %s has a password, and the agent's is missing or wrong; see --endorsement-auth-file", path)
	case errors.Is(err, tpm2.TPMRCHierarchy):
		return reason.Errorf(reason.TPMFailed, "the endorsement hierarchy of the TPM at %s is switched off; switch it on in the firmware's settings", path)
	}
	return reason.Errorf(reason.TPMFailed, "the TPM at %s failed while %s: %w", path, doing, err)
}

func (t *TPM) lockedOut() error {
	return reason.Errorf(reason.TPMLockedOut, "the TPM at %s is locked out after failed authorisations or power cuts; Plinth's keys "+
		"are exempt, but other programs' are not until it recovers or its owner runs tpm2_dictionarylockout --clear-lockout", t.options.Path)
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// cause strips the operation and the path from a system call's error, since the message has them.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}

func hexHandle(handle tpm2.TPMHandle) string { return fmt.Sprintf("0x%08x", uint32(handle)) }
