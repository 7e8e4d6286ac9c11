package policy

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kernelargs"
	"plinth.dev/plinth/pkg/reason"
)

// bootTerms is a compiled BootPolicy. A nil list accepts anything.
type bootTerms struct {
	secureBoot, allowSHA1, allowUnmeasuredBanks bool

	sets                   []pcrSet
	firmware, applications map[v1alpha1.Hex]bool
	cmdlines               []*kernelargs.Pattern
}

type pcrSet struct {
	name string
	pcrs map[string]v1alpha1.Hex
}

func compileBoot(spec *v1alpha1.BootPolicy) (*bootTerms, error) {
	if spec == nil {
		return &bootTerms{}, nil
	}
	t := &bootTerms{secureBoot: spec.SecureBoot, allowSHA1: spec.AllowSHA1, allowUnmeasuredBanks: spec.AllowUnmeasuredBanks}
	// The API server refuses these too, but a file that is judged offline has not been through it.
	err := cmp.Or(notEmpty("allowed", spec.Allowed), notEmpty("firmware", spec.Firmware),
		notEmpty("applications", spec.Applications), notEmpty("cmdlines", spec.Cmdlines))
	if err != nil {
		return nil, err
	}
	for i, set := range spec.Allowed {
		pcrs, err := compilePCRs(set.PCRs)
		if err != nil {
			return nil, fmt.Errorf("allowed[%d].pcrs: %w", i, err)
		}
		t.sets = append(t.sets, pcrSet{set.Name, pcrs})
	}
	if t.firmware, err = digestSet("firmware", spec.Firmware); err != nil {
		return nil, err
	}
	if t.applications, err = digestSet("applications", spec.Applications); err != nil {
		return nil, err
	}
	if t.cmdlines, err = CompileCmdlines(spec.Cmdlines); err != nil {
		return nil, err
	}
	return t, nil
}

// CompileCmdlines compiles a policy's command lines, in order.
func CompileCmdlines(cmdlines []v1alpha1.CmdlinePattern) ([]*kernelargs.Pattern, error) {
	var patterns []*kernelargs.Pattern
	for i, cmdline := range cmdlines {
		pattern, err := kernelargs.Compile(string(cmdline))
		if err != nil {
			return nil, fmt.Errorf("cmdlines[%d]: %w", i, err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func notEmpty[T any](field string, list []T) error {
	if list != nil && len(list) == 0 {
		return fmt.Errorf("%s: list at least one entry, or leave the field out to accept any", field)
	}
	return nil
}

func compilePCRs(spec map[string]v1alpha1.Digest) (map[string]v1alpha1.Hex, error) {
	if len(spec) == 0 {
		return nil, fmt.Errorf("pin at least one PCR")
	}
	pcrs := map[string]v1alpha1.Hex{}
	for _, index := range slices.Sorted(maps.Keys(spec)) {
		if _, ok := pcrContents[index]; !ok {
			return nil, fmt.Errorf("%.20q is not a boot PCR: those are 0 to 9 and 11 to 15", index)
		}
		value, err := ParseDigest(spec[index])
		if err != nil {
			return nil, fmt.Errorf("PCR %s: %w", index, err)
		}
		pcrs[index] = value
	}
	return pcrs, nil
}

func digestSet(field string, list []v1alpha1.NamedDigest) (map[v1alpha1.Hex]bool, error) {
	if list == nil {
		return nil, nil
	}
	set := map[v1alpha1.Hex]bool{}
	for i, entry := range list {
		digest, err := ParseDigest(entry.Digest)
		if err != nil {
			return nil, fmt.Errorf("%s[%d].digest: %w", field, i, err)
		}
		set[digest] = true
	}
	return set, nil
}

// ParseDigest checks a digest as the API server does, and returns it as claims hold it.
func ParseDigest(digest v1alpha1.Digest) (v1alpha1.Hex, error) {
	canonical := digest.Canonical()
	if raw, err := hex.DecodeString(string(canonical)); err != nil || !slices.Contains([]int{20, 32, 48, 64}, len(raw)) {
		return "", fmt.Errorf("%.140q is not a digest of 40, 64, 96 or 128 hex digits", digest)
	}
	return canonical, nil
}

// judge puts what a person can act on first, and raw PCRs last.
func (t *bootTerms) judge(claims *v1alpha1.Claims) findings {
	var found findings
	if claims.Bank == v1alpha1.SHA1 && !t.allowSHA1 {
		found.add(reason.WeakBank, "the TPM's only usable PCR bank is SHA-1: turn on SHA-256 in the firmware, or set boot.allowSHA1")
	}
	if len(claims.UnmeasuredBanks) > 0 && !t.allowUnmeasuredBanks {
		found.add(reason.BankUnmeasured, "the firmware leaves the TPM's %s bank empty, so any system could fill it with a good boot: deallocate that bank, or set boot.allowUnmeasuredBanks",
			claims.UnmeasuredBanks[0])
	}
	boot, unproved := claims.Boot, "the boot log does not prove"
	if boot == nil {
		boot, unproved = &v1alpha1.BootClaims{}, "the node has no boot log to prove"
	}

	switch {
	case !t.secureBoot:
	case boot.SecureBoot == nil:
		found.add(reason.SecureBootOff, "%s that Secure Boot was on", unproved)
	case !*boot.SecureBoot:
		found.add(reason.SecureBootOff, "Secure Boot is off")
	}

	switch {
	case t.firmware == nil:
	case boot.Firmware == nil:
		found.add(reason.FirmwareNotAllowed, "%s which firmware ran", unproved)
	case !t.firmware[boot.Firmware.Digest]:
		found.add(reason.FirmwareNotAllowed, "the firmware %s is not in boot.firmware", described(boot.Firmware.Version, boot.Firmware.Digest))
	}

	switch {
	case t.cmdlines == nil:
	case boot.Cmdline == nil:
		found.add(reason.CmdlineNotAllowed, "%s the kernel command line", unproved)
	default:
		t.judgeCmdline(kernelargs.Split(*boot.Cmdline), &found)
	}

	switch {
	case t.applications == nil:
	case len(boot.Applications) == 0:
		// Something always starts, so a log that shows nothing has left it out.
		found.add(reason.ApplicationNotAllowed, "%s which boot applications started", unproved)
	default:
		for _, a := range without(boot.Applications, func(digest v1alpha1.Hex) bool { return t.applications[digest] }) {
			found.add(reason.ApplicationNotAllowed, "the boot application %s is not in boot.applications", described(a.Hint, a.Digest))
		}
	}

	if t.sets != nil {
		t.judgePCRs(claims, &found)
	}
	return found
}

func (t *bootTerms) judgeCmdline(args []string, found *findings) {
	if slices.ContainsFunc(t.cmdlines, func(p *kernelargs.Pattern) bool { return p.Matches(args) }) {
		return
	}
	nearest, change := kernelargs.Nearest(t.cmdlines, args)
	found.add(reason.CmdlineNotAllowed, "the kernel command line %s, against the nearest allowed one (boot.cmdlines[%d])", change, nearest)
}

// judgePCRs compares pins with the quote itself, so a pin holds just as well for a PCR that the log
// says nothing of. Claims lack a firmware PCR that the OS could have filled, and no pin matches that.
func (t *bootTerms) judgePCRs(claims *v1alpha1.Claims, found *findings) {
	var nearest *pcrSet
	var least []string
	for i, set := range t.sets {
		var differing []string
		for index, value := range set.pcrs {
			if claims.PCRs[index] != value {
				differing = append(differing, index)
			}
		}
		if differing == nil {
			return
		}
		if nearest == nil || len(differing) < len(least) {
			nearest, least = &t.sets[i], differing
		}
	}
	sortPCRs(least)
	if unproved := slices.DeleteFunc(slices.Clone(least), func(index string) bool { return claims.PCRs[index] != "" }); len(unproved) > 0 {
		found.add(reason.PCRsNotAllowed, "the allowed set %q pins %s, which the firmware did not measure", nearest.name, describePCRs(unproved))
		return
	}
	if len(nearest.pcrs[least[0]]) != len(claims.PCRs[least[0]]) {
		found.add(reason.PCRsNotAllowed, "the node is quoted in the %s bank, and the allowed set %q holds values of another", claims.Bank, nearest.name)
		return
	}
	found.add(reason.PCRsNotAllowed, "the boot differs from the nearest allowed set, %q, in %s", nearest.name, describePCRs(least))
}

// without returns the applications whose digests are not known, each once.
func without(applications []v1alpha1.Measured, known func(v1alpha1.Hex) bool) []v1alpha1.Measured {
	var rest []v1alpha1.Measured
	for _, a := range applications {
		if !known(a.Digest) && !holds(rest, a.Digest) {
			rest = append(rest, a)
		}
	}
	return rest
}

func holds(applications []v1alpha1.Measured, digest v1alpha1.Hex) bool {
	return slices.ContainsFunc(applications, func(a v1alpha1.Measured) bool { return a.Digest == digest })
}

// described gives the whole digest, so that it can be pasted into a policy.
func described(name string, digest v1alpha1.Hex) string {
	if name == "" {
		return string(digest)
	}
	return fmt.Sprintf(`"%s" (%s)`, name, digest)
}

// pcrContents says what each boot PCR holds on a Linux machine.
var pcrContents = map[string]string{
	"0": "firmware", "1": "firmware settings", "2": "option ROMs", "3": "option ROM settings",
	"4": "boot loaders and kernel", "5": "partition table", "6": "vendor events", "7": "Secure Boot state and keys",
	"8": "GRUB's commands and the kernel command line", "9": "files that the loader read, such as the initrd",
	"11": "unified kernel image", "12": "command line and credentials from systemd-boot", "13": "system extensions",
	"14": "shim's machine owner keys", "15": "machine identity",
}

func sortPCRs(indices []string) {
	slices.SortFunc(indices, func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return cmp.Compare(x, y)
	})
}

func describePCRs(indices []string) string {
	parts := make([]string, len(indices))
	for i, index := range indices {
		parts[i] = fmt.Sprintf("PCR %s (%s)", index, pcrContents[index])
	}
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return parts[0]
}
