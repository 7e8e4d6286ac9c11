package policy

import (
	"cmp"
	"fmt"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kernelargs"
	"plinth.dev/plinth/pkg/text"
)

// Diff says in plain words how one boot differs from an earlier one, the weightiest change first.
// Each line is safe to print. A reboot alone is no difference.
func Diff(before, after *v1alpha1.Claims) []string {
	if before == nil || after == nil {
		return nil
	}
	var d changes
	sameBank := before.Bank == after.Bank
	switch {
	case before.Boot != nil && after.Boot != nil:
		d.secureBoot(before.Boot.SecureBoot, after.Boot.SecureBoot)
		d.cmdline(before.Boot.Cmdline, after.Boot.Cmdline)
		if sameBank {
			d.firmware(before.Boot.Firmware, after.Boot.Firmware)
			d.applications(before.Boot.Applications, after.Boot.Applications)
		}
		d.authorities(before.Boot.Authorities, after.Boot.Authorities)
	case before.Boot != nil:
		d.add("the node no longer has a boot log")
	case after.Boot != nil:
		d.add("the node now has a boot log")
	}
	if was, is := before.TPM.FirmwareVersion, after.TPM.FirmwareVersion; was != is && was != "" && is != "" {
		d.add("the TPM's firmware went from version %s to %s", was, is)
	}
	for _, bank := range after.UnmeasuredBanks {
		if !slices.Contains(before.UnmeasuredBanks, bank) {
			d.add("the firmware now leaves the %s bank empty", bank)
		}
	}
	if sameBank {
		d.pcrs(before.PCRs, after.PCRs)
	} else {
		d.add("the PCR bank went from %s to %s", before.Bank, after.Bank)
	}
	return d
}

type changes []string

func (d *changes) add(format string, args ...any) {
	*d = append(*d, text.Line(fmt.Sprintf(format, args...), v1alpha1.MaxMessage))
}

// both reports whether both boots prove a claim, and notes it if only one does.
func (d *changes) both(claim string, before, after bool) bool {
	if before && !after {
		d.add("the boot log no longer proves %s", claim)
	} else if after && !before {
		d.add("the boot log now proves %s", claim)
	}
	return before && after
}

func (d *changes) secureBoot(before, after *bool) {
	switch {
	case !d.both("the state of Secure Boot", before != nil, after != nil) || *before == *after:
	case *after:
		d.add("Secure Boot was turned on")
	default:
		d.add("Secure Boot was turned off")
	}
}

func (d *changes) cmdline(before, after *string) {
	if !d.both("the kernel command line", before != nil, after != nil) {
		return
	}
	if was, is := kernelargs.Literal(*before), kernelargs.Split(*after); !was.Matches(is) {
		d.add("the kernel command line %s", was.Compare(is))
	}
}

func (d *changes) firmware(before, after *v1alpha1.Firmware) {
	if d.both("which firmware ran", before != nil, after != nil) && before.Digest != after.Digest {
		d.add("the firmware changed from %s to %s", described(before.Version, before.Digest), described(after.Version, after.Digest))
	}
}

func (d *changes) applications(before, after []v1alpha1.Measured) {
	if !d.both("which boot applications started", len(before) > 0, len(after) > 0) {
		return
	}
	gone := without(before, func(digest v1alpha1.Hex) bool { return holds(after, digest) })
	for _, a := range without(after, func(digest v1alpha1.Hex) bool { return holds(before, digest) }) {
		i := slices.IndexFunc(gone, func(old v1alpha1.Measured) bool { return old.Hint == a.Hint && a.Hint != "" })
		if i < 0 {
			d.add("a new boot application started: %s", described(a.Hint, a.Digest))
			continue
		}
		d.add(`the boot application "%s" changed, and is now %s`, a.Hint, a.Digest)
		gone = slices.Delete(gone, i, i+1)
	}
	for _, a := range gone {
		d.add("the boot application %s is no longer measured", described(a.Hint, a.Digest))
	}
}

func (d *changes) authorities(before, after []v1alpha1.Authority) {
	// With Secure Boot off there are none, which has been said already.
	if len(before) == 0 || len(after) == 0 {
		return
	}
	only := func(these, others []v1alpha1.Authority, format string) {
		for _, a := range these {
			if !slices.ContainsFunc(others, func(other v1alpha1.Authority) bool { return other.Digest == a.Digest }) {
				d.add(format, cmp.Or(a.Subject, string(a.Digest)))
			}
		}
	}
	only(after, before, `a new Secure Boot key admitted code: "%s"`)
	only(before, after, `the Secure Boot key "%s" is no longer used`)
}

func (d *changes) pcrs(before, after map[string]v1alpha1.Hex) {
	var moved []string
	for index := range pcrContents {
		if before[index] != after[index] {
			moved = append(moved, index)
		}
	}
	if moved != nil {
		sortPCRs(moved)
		d.add("%s changed", describePCRs(moved))
	}
}
