package learn

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kernelargs"
	"plinth.dev/plinth/pkg/policy"
)

// Update is what an admin approves for a whole fleet.
type Update struct {
	// Canaries have booted it.
	Canaries []Host
	// Firmware and Applications are digests that are known beforehand.
	Firmware, Applications []v1alpha1.Digest
	// Name, if set, names the new entries.
	Name string
}

// Edit is one entry that was added to a policy or removed from it.
type Edit struct {
	Field string `json:"field"`
	Name  string `json:"name,omitempty"`
	Value string `json:"value"`
	// Note says how a new command line differs from the nearest that was allowed.
	Note string `json:"note,omitempty"`
}

const (
	fieldAllowed      = "boot.allowed"
	fieldFirmware     = "boot.firmware"
	fieldApplications = "boot.applications"
	fieldCmdlines     = "boot.cmdlines"
)

// Approve adds to boot's lists what the update needs, and nothing that they have. It starts no list:
// one that held only the update would fail every other node.
func Approve(boot *v1alpha1.BootPolicy, update Update) ([]Edit, error) {
	if boot == nil || len(boot.Allowed)+len(boot.Firmware)+len(boot.Applications)+len(boot.Cmdlines) == 0 {
		return nil, errors.New("the policy has no boot lists to add to: `plinth policy learn` writes some")
	}
	a := approval{boot: boot, name: update.Name, edits: []Edit{}}
	if err := cmp.Or(a.supplied(fieldFirmware, &boot.Firmware, update.Firmware), a.supplied(fieldApplications, &boot.Applications, update.Applications)); err != nil {
		return nil, err
	}
	for _, canary := range update.Canaries {
		if err := a.canary(canary); err != nil {
			return nil, err
		}
	}
	if max(len(boot.Allowed), len(boot.Firmware), len(boot.Applications)) > v1alpha1.MaxBootEntries || len(boot.Cmdlines) > v1alpha1.MaxCmdlines {
		return nil, errors.New("a list of the policy is full: run `plinth policy prune` first")
	}
	return a.edits, nil
}

type approval struct {
	boot  *v1alpha1.BootPolicy
	name  string
	edits []Edit
}

func (a *approval) supplied(field string, list *[]v1alpha1.NamedDigest, digests []v1alpha1.Digest) error {
	for _, digest := range digests {
		canonical, err := policy.ParseDigest(digest)
		if err != nil {
			return err
		}
		if len(*list) == 0 {
			return fmt.Errorf("the policy has no %s, and a digest cannot be turned into PCR values: approve a canary with --node", field)
		}
		a.add(field, list, entry("", canonical))
	}
	return nil
}

func (a *approval) add(field string, list *[]v1alpha1.NamedDigest, entries ...v1alpha1.NamedDigest) {
	for _, e := range entries {
		if a.name != "" {
			e = entry(a.name, v1alpha1.Hex(e.Digest))
		}
		if longer := addDigests(*list, e); len(*list) > 0 && len(longer) > len(*list) {
			*list, a.edits = longer, append(a.edits, Edit{Field: field, Name: e.Name, Value: string(e.Digest)})
		}
	}
}

func (a *approval) canary(host Host) error {
	if boot := host.Claims.Boot; boot != nil {
		if boot.Firmware != nil {
			a.add(fieldFirmware, &a.boot.Firmware, firmwareEntry(host))
		}
		a.add(fieldApplications, &a.boot.Applications, applicationEntries(boot)...)
		if boot.Cmdline != nil && len(a.boot.Cmdlines) > 0 {
			if err := a.cmdline(*boot.Cmdline); err != nil {
				return err
			}
		}
	}
	if len(a.boot.Allowed) == 0 {
		return nil
	}
	nearest := slices.MinFunc(a.boot.Allowed, func(x, y v1alpha1.PCRSet) int { return misses(x, host.Claims) - misses(y, host.Claims) })
	if misses(nearest, host.Claims) == 0 {
		return nil
	}
	set, err := pcrSet(host, slices.Collect(maps.Keys(nearest.PCRs)))
	if err != nil {
		return err
	}
	set.Name = entry(cmp.Or(a.name, set.Name), "").Name
	a.boot.Allowed, a.edits = append(a.boot.Allowed, set), append(a.edits, setEdit(set))
	return nil
}

func setEdit(set v1alpha1.PCRSet) Edit {
	return Edit{Field: fieldAllowed, Name: set.Name, Value: "PCRs " + strings.Join(slices.Sorted(maps.Keys(set.PCRs)), ", ")}
}

func (a *approval) cmdline(line string) error {
	patterns, err := policy.CompileCmdlines(a.boot.Cmdlines)
	if err != nil {
		return err
	}
	args := kernelargs.Split(line)
	if slices.ContainsFunc(patterns, func(p *kernelargs.Pattern) bool { return p.Matches(args) }) {
		return nil
	}
	nearest, change := kernelargs.Nearest(patterns, args)
	pattern := patterns[nearest].Adapt(args)
	a.boot.Cmdlines = append(a.boot.Cmdlines, v1alpha1.CmdlinePattern(pattern))
	a.edits = append(a.edits, Edit{Field: fieldCmdlines, Value: pattern, Note: "it " + change.String()})
	return nil
}

// Prune removes from boot's lists what none of the boots in use needs, but for the entries that keep
// names. It empties no list, since a policy without one accepts anything.
func Prune(boot *v1alpha1.BootPolicy, inUse []*v1alpha1.Claims, keep []string) ([]Edit, error) {
	edits := []Edit{}
	if boot == nil {
		return edits, nil
	}
	patterns, err := policy.CompileCmdlines(boot.Cmdlines)
	if err != nil {
		return nil, err
	}
	digests, cmdlines := map[v1alpha1.Hex]bool{}, map[v1alpha1.CmdlinePattern]bool{}
	for _, claims := range inUse {
		proved := cmp.Or(claims.Boot, &v1alpha1.BootClaims{})
		if proved.Firmware != nil {
			digests[proved.Firmware.Digest] = true
		}
		for _, a := range proved.Applications {
			digests[a.Digest] = true
		}
		if proved.Cmdline != nil {
			args := kernelargs.Split(*proved.Cmdline)
			for i, source := range boot.Cmdlines {
				cmdlines[source] = cmdlines[source] || patterns[i].Matches(args)
			}
		}
	}

	p := pruning{keep: keep, edits: edits}
	boot.Allowed = prune(&p, boot.Allowed, func(set v1alpha1.PCRSet) (Edit, bool) {
		return setEdit(set), slices.ContainsFunc(inUse, func(claims *v1alpha1.Claims) bool { return misses(set, claims) == 0 })
	})
	byDigest := func(field string) func(v1alpha1.NamedDigest) (Edit, bool) {
		return func(e v1alpha1.NamedDigest) (Edit, bool) {
			return Edit{Field: field, Name: e.Name, Value: string(e.Digest.Canonical())}, digests[e.Digest.Canonical()]
		}
	}
	boot.Firmware = prune(&p, boot.Firmware, byDigest(fieldFirmware))
	boot.Applications = prune(&p, boot.Applications, byDigest(fieldApplications))
	boot.Cmdlines = prune(&p, boot.Cmdlines, func(source v1alpha1.CmdlinePattern) (Edit, bool) {
		return Edit{Field: fieldCmdlines, Value: string(source)}, cmdlines[source]
	})
	for _, name := range keep {
		if !slices.Contains(p.kept, name) {
			return nil, fmt.Errorf("no entry to keep is called %q", name)
		}
	}
	return p.edits, nil
}

type pruning struct {
	keep, kept []string
	edits      []Edit
}

func prune[T any](p *pruning, list []T, describe func(T) (edit Edit, used bool)) []T {
	var rest []T
	var removed []Edit
	for _, item := range list {
		edit, used := describe(item)
		for _, name := range p.keep {
			if name == edit.Name || name == edit.Value || string(v1alpha1.Digest(name).Canonical()) == edit.Value {
				used, p.kept = true, append(p.kept, name)
			}
		}
		if used {
			rest = append(rest, item)
		} else {
			removed = append(removed, edit)
		}
	}
	if rest == nil {
		return list
	}
	p.edits = append(p.edits, removed...)
	return rest
}

// Unmet returns what keeps a host from meeting boot.
func Unmet(boot *v1alpha1.BootPolicy, host Host) ([]v1alpha1.Finding, error) {
	terms, err := compile(boot)
	if err != nil {
		return nil, err
	}
	_, findings := terms.Judge(nil, host.Claims, policy.FileResults{})
	return findings, nil
}
