package eventlog

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// cmdline returns the kernel's command line, if the loaders' PCRs tell one story. Root can fill a PCR
// that the real loader left alone, so where two disagree neither is believed.
func (m *Matched) cmdline(grub, reported string) *string {
	if m.outside[pcrFiles] || m.outside[pcrKernelConfig] {
		return nil
	}
	var cmdline string
	switch {
	case grub == "":
		cmdline = m.loadOptions(strings.TrimSuffix(reported, "\n"))
	case len(m.withoutSeparators(pcrKernelConfig)) == 0:
		// GRUB puts this before what it measures.
		cmdline = "BOOT_IMAGE=" + grub
	}
	// The kernel splits arguments at bytes that UTF-8 has within letters, so only ASCII reads the same to a rule.
	cmdline = strings.TrimRight(cmdline, " \n")
	if cmdline == "" || len(cmdline) > v1alpha1.MaxCmdline || !plain(cmdline) {
		return nil
	}
	return &cmdline
}

// GRUB's commands that choose what to boot.
var (
	linuxCommands = []string{"linux", "linuxefi", "linux16"}
	otherLoaders  = []string{
		"chainloader", "multiboot", "multiboot2", "legacy_kernel", "xen_hypervisor", "appleloader",
		"kfreebsd", "knetbsd", "kopenbsd", "xnu_kernel", "xnu_kernel64", "pxechainloader",
		"ntldr", "freedos", "plan9", "truecrypt", //nolint:misspell // It is the name of the command.
	}
	// wrappers run the command after them, which is not measured again.
	wrappers = []string{"!", "time"}
	// kernelFile matches a path, a device or a list of blocks.
	kernelFile = regexp.MustCompile(`^["'\\]*[/(+0-9]`)
	unquoter   = strings.NewReplacer(`\`, "", `"`, "", `'`, "")
)

// grubCmdline returns the kernel's path and arguments as GRUB measured them, or "".
//
// GRUB hashes commands and command lines without the prefix that tells them apart, so the prefix is
// worthless. The text is bound, though: the command line is the event after the linux command, and
// repeats its arguments. That holds only if every event is readable and all such commands agree.
func (m *Matched) grubCmdline() (cmdline string) {
	var arguments []byte
	for _, e := range m.withoutSeparators(pcrCommands) {
		line, ok := m.grubText(e)
		if !ok {
			return ""
		}
		if arguments != nil {
			if unquoter.Replace(string(line)) != unquoter.Replace(string(arguments)) || cmdline != "" && cmdline != string(line) {
				return ""
			}
			cmdline, arguments = string(line), nil
			continue
		}
		command, rest, _ := bytes.Cut(line, []byte(" "))
		for slices.Contains(wrappers, string(command)) {
			command, rest, _ = bytes.Cut(rest, []byte(" "))
		}
		// No command is named like a kernel's file, so this is the command line of one that went unseen.
		if slices.Contains(otherLoaders, string(command)) || kernelFile.Match(command) {
			return ""
		}
		if slices.Contains(linuxCommands, string(command)) {
			arguments = rest
		}
	}
	if arguments != nil {
		return ""
	}
	return cmdline
}

// grubText returns the part of e's data that was hashed. Upstream writes "grub_cmd: " or
// "kernel_cmdline: " before it, and Red Hat's patches "grub_cmd " or "grub_kernel_cmdline ". They
// differ too in whether they hash the terminator.
func (m *Matched) grubText(e measurement) ([]byte, bool) {
	_, unprefixed, _ := bytes.Cut(e.Data, []byte(" "))
	for _, data := range [][]byte{unprefixed, e.Data} {
		line := bytes.TrimSuffix(data, []byte{0})
		if m.algorithm.binds(e.digest, line) || m.algorithm.binds(e.digest, data) {
			return line, bytes.IndexByte(line, 0) < 0
		}
	}
	return nil, false
}

// loadOptions returns the command line of a kernel that was started as an EFI program, or "".
//
// systemd-boot and systemd-stub log it in PCR 12, or in PCR 8 before version 251. The kernel's own
// stub measures it first thing in PCR 9, before the initrd, but logs only its digest.
func (m *Matched) loadOptions(reported string) string {
	loader := slices.Concat(m.withoutSeparators(pcrCommands), m.withoutSeparators(pcrKernelConfig))
	stub := m.withoutSeparators(pcrFiles)
	options, alone := reported, len(loader) > 0
	if len(loader) > 0 {
		// The first event is the one that root cannot have added. Old versions cut its terminator in half.
		if options = decodeUTF16(loader[0].Data); !m.bindsOptions(loader[0], options) {
			return ""
		}
		alone = !slices.ContainsFunc(loader, func(e measurement) bool { return !bytes.Equal(e.digest, loader[0].digest) })
	}
	if len(stub) > 0 && m.bindsOptions(stub[0], options) {
		return options
	}
	// Older kernels measure nothing, or only the initrd. Then a further event of the loader could be an
	// addition to the command line.
	if alone && (len(stub) == 0 || len(stub) == 1 && stub[0].Describe() == "Linux initrd") {
		return options
	}
	return ""
}

// bindsOptions reports whether e measured options, with or without the ends that /proc/cmdline does not show.
func (m *Matched) bindsOptions(e measurement, options string) bool {
	return len(options) <= v1alpha1.MaxCmdline && slices.ContainsFunc([]string{"\x00", "", "\n\x00", " \x00"}, func(end string) bool {
		return m.algorithm.binds(e.digest, EncodeUTF16(options+end))
	})
}
