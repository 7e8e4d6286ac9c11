package learn

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kernelargs"
	"plinth.dev/plinth/pkg/text"
)

func entry(name string, digest v1alpha1.Hex) v1alpha1.NamedDigest {
	return v1alpha1.NamedDigest{Name: text.Line(strings.TrimSpace(name), v1alpha1.MaxEntryName), Digest: v1alpha1.Digest(digest)}
}

func firmwareEntry(host Host) v1alpha1.NamedDigest {
	return entry(host.Model+" "+host.Claims.Boot.Firmware.Version, host.Claims.Boot.Firmware.Digest)
}

func applicationEntries(boot *v1alpha1.BootClaims) []v1alpha1.NamedDigest {
	entries := make([]v1alpha1.NamedDigest, len(boot.Applications))
	for i, a := range boot.Applications {
		name := a.Hint
		// shim measures the kernel without a name, and GRUB puts the name first on the command line.
		if name == "" && i == len(entries)-1 && boot.Cmdline != nil && strings.HasPrefix(*boot.Cmdline, "BOOT_IMAGE=") {
			name = kernelargs.Split(*boot.Cmdline)[0]
		}
		if name = name[strings.LastIndexAny(name, `/\=`)+1:]; name == "" {
			name = fmt.Sprintf("boot application %d", i+1)
		}
		entries[i] = entry(name, a.Digest)
	}
	return entries
}

// addDigests appends the entries whose digests list lacks.
func addDigests(list []v1alpha1.NamedDigest, entries ...v1alpha1.NamedDigest) []v1alpha1.NamedDigest {
	for _, e := range entries {
		if !slices.ContainsFunc(list, func(listed v1alpha1.NamedDigest) bool { return listed.Digest.Canonical() == e.Digest.Canonical() }) {
			list = append(list, e)
		}
	}
	return list
}

func pcrSet(host Host, indices []string) (v1alpha1.PCRSet, error) {
	set := v1alpha1.PCRSet{Name: text.Line("as on "+host.Name, v1alpha1.MaxEntryName), PCRs: map[string]v1alpha1.Digest{}}
	for _, index := range indices {
		value, ok := host.Claims.PCRs[index]
		if !ok {
			return set, fmt.Errorf("%s proves no boot PCR %.20q: those are 0 to 9 and 11 to 15, if its firmware measures them", host.Name, index)
		}
		set.PCRs[index] = v1alpha1.Digest(value)
	}
	return set, nil
}

func addSet(sets []v1alpha1.PCRSet, set v1alpha1.PCRSet) []v1alpha1.PCRSet {
	if slices.ContainsFunc(sets, func(listed v1alpha1.PCRSet) bool { return maps.Equal(listed.PCRs, set.PCRs) }) {
		return sets
	}
	return append(sets, set)
}

// misses returns how many of a set's pins claims do not meet.
func misses(set v1alpha1.PCRSet, claims *v1alpha1.Claims) (n int) {
	for index, value := range set.PCRs {
		if claims.PCRs[index] != value.Canonical() {
			n++
		}
	}
	return n
}
