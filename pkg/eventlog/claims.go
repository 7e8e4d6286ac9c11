package eventlog

import (
	"bytes"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Claims returns what the digests bind, and keeps no reference to the log. reported is the command line
// by the node's own account, or "". It is believed only if it hashes to what the kernel measured.
func (m *Matched) Claims(reported string) *v1alpha1.BootClaims {
	claims := &v1alpha1.BootClaims{
		SecureBoot:  m.SecureBoot(),
		Authorities: m.authorities(),
		Firmware:    m.firmware(),
	}
	if m.Bypass() != "" {
		claims.SecureBoot = new(false)
	}
	grub := m.grubCmdline()
	claims.Cmdline = m.cmdline(grub, reported)
	if claims.SecureBoot != nil && *claims.SecureBoot {
		// The kernel's signature was checked, and whoever checks it measures it into PCR 4.
		grub = ""
	}
	claims.Applications = m.applications(grub)
	return claims
}

// firmware digests the events of PCR 0. ACPI tables hold addresses that depend on the host's memory and
// devices, so only their places count. To pass code off as a table would move those places, and the digest.
func (m *Matched) firmware() *v1alpha1.Firmware {
	separator := m.separator(pcrFirmware)
	if separator < 1 {
		return nil
	}
	firmware := new(v1alpha1.Firmware)
	var digests []byte
	for i, e := range m.pcrs[pcrFirmware] {
		if e.Type == PostCode && string(bytes.TrimRight(e.Data, "\x00")) == "ACPI DATA" {
			digests = append(digests, make([]byte, len(e.digest))...)
			continue
		}
		digests = append(digests, e.digest...)
		if i < separator && e.Type == CRTMVersion && m.algorithm.binds(e.digest, e.Data) {
			if version := anyText(e.Data); len(version) <= v1alpha1.MaxFirmwareVersion {
				firmware.Version = version
			}
		}
	}
	firmware.Digest = hexOf(m.algorithm.sum(nil, digests))
	return firmware
}

// applications lists every digest in PCR 4 that is not proved to be something other than a program.
// Given GRUB's command line, it adds the kernel that this names.
func (m *Matched) applications(grubCmdline string) (applications []v1alpha1.Measured) {
	if !m.Separated(pcrApplications) {
		return nil
	}
	for _, e := range m.withoutSeparators(pcrApplications) {
		// The bytes that an Authenticode digest covers start as the image does.
		isImage := bytes.HasPrefix(e.Data, []byte("MZ")) || bytes.HasPrefix(e.Data, []byte("VZ"))
		if !isImage && m.algorithm.binds(e.digest, e.Data) {
			continue
		}
		digest := hexOf(e.digest)
		if !slices.ContainsFunc(applications, func(a v1alpha1.Measured) bool { return a.Digest == digest }) {
			applications = append(applications, v1alpha1.Measured{Digest: digest, Hint: e.Describe()})
		}
		if len(applications) > v1alpha1.MaxApplications {
			return nil
		}
	}
	if grubCmdline == "" {
		return applications
	}
	kernel, ok := m.grubKernel(grubCmdline)
	if !ok || len(applications) == v1alpha1.MaxApplications {
		return nil
	}
	return append(applications, kernel)
}

// grubKernel finds the kernel among the files that GRUB read, by a name that no digest binds.
func (m *Matched) grubKernel(cmdline string) (v1alpha1.Measured, bool) {
	path, _, _ := strings.Cut(cmdline, " ")
	for _, e := range slices.Backward(m.pcrs[pcrFiles]) {
		switch string(bytes.TrimRight(e.Data, "\x00")) {
		case path, "grub_linuxefi Kernel", "grub_linux Kernel", "grub_linux16 Kernel":
			return v1alpha1.Measured{Digest: hexOf(e.digest), File: true, Hint: e.Describe()}, true
		}
	}
	return v1alpha1.Measured{}, false
}
