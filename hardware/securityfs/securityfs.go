// Package securityfs reads the boot log, the IMA log and the lockdown mode from the kernel's security
// file system. Its files claim to be empty, so each is read to its end.
package securityfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

// DefaultDir is where Linux mounts it. Container runtimes hide that, so a pod needs the host's mounted.
const DefaultDir = "/sys/kernel/security"

var (
	deviceName   = regexp.MustCompile(`^tpm(?:rm)?(\d+)$`)
	selectedMode = regexp.MustCompile(`\[\w{1,32}\]`)
)

// FS is a mounted securityfs.
type FS struct {
	dir  string
	chip string
}

// New returns the securityfs at dir, with the boot log of the TPM at the path tpm.
func New(dir, tpm string) FS {
	if match := deviceName.FindStringSubmatch(filepath.Base(tpm)); match != nil {
		return FS{dir: dir, chip: "tpm" + match[1]}
	}
	return FS{dir: dir, chip: "tpm0"}
}

// BootLog returns the firmware's event log. An error has the reason NoEventLog.
func (f FS) BootLog() ([]byte, error) {
	path := filepath.Join(f.dir, f.chip, "binary_bios_measurements")
	file, err := os.Open(path)
	if err != nil {
		return nil, f.explain(reason.NoEventLog, "boot log", "the firmware or the boot loader handed none to the kernel", err)
	}
	defer file.Close()
	log, err := io.ReadAll(io.LimitReader(file, wire.MaxBootLog+1))
	switch {
	case err != nil:
		return nil, f.explain(reason.NoEventLog, "boot log", "", err)
	case len(log) == 0:
		return nil, reason.Errorf(reason.NoEventLog, "the boot log %s is empty; the firmware recorded nothing, so check that measured boot is on", path)
	case len(log) > wire.MaxBootLog:
		return nil, reason.Errorf(reason.NoEventLog, "the boot log %s is past the limit of %d bytes", path, wire.MaxBootLog)
	}
	return log, nil
}

// explain says why a log cannot be read. absent is the cause if securityfs is there and the log is not.
func (f FS) explain(code reason.Code, log, absent string, err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return reason.Errorf(code, "the %s cannot be read (%w); it takes root, and an AppArmor or SELinux profile that allows it", log, err)
	case !errors.Is(err, fs.ErrNotExist):
		return reason.Errorf(code, "the %s cannot be read: %w", log, err)
	}
	if entries, _ := os.ReadDir(f.dir); len(entries) == 0 {
		return reason.Errorf(code, "there is no %s, since %s is missing or empty; mount the host's securityfs there", log, f.dir)
	}
	return reason.Errorf(code, "there is no %s (%w): %s", log, err, absent)
}

// Lockdown returns the kernel's lockdown mode, or "" if the kernel has no such feature.
func (f FS) Lockdown() string {
	modes, _ := os.ReadFile(filepath.Join(f.dir, "lockdown"))
	return strings.Trim(selectedMode.FindString(string(modes)), "[]")
}
