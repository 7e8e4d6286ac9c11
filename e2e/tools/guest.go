package tools

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"plinth.dev/plinth/e2e/process"
)

// QEMU runs the Secure Boot guest.
var QEMU = Tool{
	Name: "qemu-system-x86_64", Version: "7 or later",
	versionArgs: []string{"--version"}, fits: regexp.MustCompile(`version ([7-9]|[1-9]\d)\.`),
	system: map[string][]string{"apt-get": {"qemu-system-x86"}},
}

// GuestParts holds the paths of what a Secure Boot guest is made of, all from Debian's packages.
type GuestParts struct {
	// Variables trusts Microsoft's keys, which sign Shim, which trusts GRUB and Kernel.
	Firmware, Variables, Shim, GRUB, Kernel string
	// NetworkDriver is Kernel's module for the e1000 card.
	NetworkDriver string
	// Busybox is static.
	Busybox string
}

// FindGuestParts unpacks the parts into the user's cache folder, if they are not there. It needs Debian on amd64.
func FindGuestParts(ctx context.Context) (*GuestParts, error) {
	s, err := userStore()
	if err != nil {
		return nil, err
	}
	unlock, err := process.Lock(ctx, filepath.Join(s.dir, "lock"))
	if err != nil {
		return nil, err
	}
	defer unlock()
	// The kernel's package is named after its version, and the archive drops old ones.
	depends, err := s.apt(ctx, s.dir, "apt-cache", "depends", "linux-image-amd64")
	if err != nil {
		return nil, err
	}
	kernel := regexp.MustCompile(`Depends: (linux-image-\S+)`).FindStringSubmatch(depends)
	if kernel == nil {
		return nil, fmt.Errorf("linux-image-amd64 depends on no kernel: %q", depends)
	}
	var parts GuestParts
	for name, files := range map[string]map[string]*string{
		"ovmf":                  {"OVMF_CODE_4M.secboot.fd": &parts.Firmware, "OVMF_VARS_4M.ms.fd": &parts.Variables},
		"shim-signed":           {"shimx64.efi.signed": &parts.Shim},
		"grub-efi-amd64-signed": {"grubx64.efi.signed": &parts.GRUB},
		"busybox-static":        {"bin/busybox": &parts.Busybox},
		kernel[1]:               {"vmlinuz-*": &parts.Kernel, "e1000.ko*": &parts.NetworkDriver},
	} {
		if err := s.findInPackage(ctx, name, files); err != nil {
			return nil, fmt.Errorf("unpacking %s: %w", name, err)
		}
	}
	return &parts, nil
}

// findInPackage sets the path of each file, which is given by a pattern for the end of its name.
func (s store) findInPackage(ctx context.Context, name string, files map[string]*string) error {
	if _, err := os.Stat(s.debianDir(name)); err != nil {
		var patterns []string
		for pattern := range files {
			patterns = append(patterns, "*/"+pattern)
		}
		if err := s.unpackDebian(ctx, name, ".", patterns...); err != nil {
			return err
		}
	}
	for pattern, path := range files {
		matches, _ := filepath.Glob(filepath.Join(s.debianDir(name), filepath.Base(pattern)))
		if len(matches) != 1 {
			return fmt.Errorf("%s has %d files like %s; delete it and try again", s.debianDir(name), len(matches), pattern)
		}
		*path = matches[0]
	}
	return nil
}
