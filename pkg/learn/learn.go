// Package learn writes and maintains policies from what a fleet has proved: a first policy, an update
// from a canary, and the removal of entries that nothing uses. It does no I/O.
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
	"plinth.dev/plinth/pkg/text"
)

// Host is a node with verified claims.
type Host struct {
	Name string
	// Model is self-reported. It only decides whom a host is compared with.
	Model  string
	Claims *v1alpha1.Claims
}

// ModelOf names a machine's hardware model.
func ModelOf(platform v1alpha1.Platform) string {
	return cmp.Or(text.Line(strings.TrimSpace(platform.Vendor+" "+platform.Model), v1alpha1.MaxEntryName), "unknown model")
}

// Options steer Boot.
type Options struct {
	// IncludeOdd learns from the odd ones out too.
	IncludeOdd bool
	// PCRs are the indices to pin by raw value as well.
	PCRs []string
}

// Proposal is the boot terms for a fleet, and what a person should know before applying them.
type Proposal struct {
	Boot   *v1alpha1.BootPolicy `json:"-"`
	Models []Model              `json:"models"`
	Odd    []Odd                `json:"odd"`
	// Unpinned says what the terms leave free.
	Unpinned []string `json:"unpinned"`
	// Warnings are about hosts that the terms would fail, and that only an admin can decide to accept.
	Warnings []string `json:"warnings"`
}

// Model is a group of hosts.
type Model struct {
	Name  string `json:"name"`
	Hosts int    `json:"hosts"`
}

// Odd is a host that differs from most of its peers.
type Odd struct {
	Host        string   `json:"host"`
	Model       string   `json:"model"`
	Differences []string `json:"differences"`
	// Passes is true if the terms accept it all the same.
	Passes bool `json:"passes"`
}

// sample is a host as learning sees it.
type sample struct {
	Host
	// boot is never nil.
	boot *v1alpha1.BootClaims
	// pattern is its command line with per-host values masked.
	pattern string
	odd     []string
}

func samplesOf(hosts []Host) []*sample {
	samples := make([]*sample, len(hosts))
	var cmdlines []string
	for i, host := range hosts {
		samples[i] = &sample{Host: host, boot: cmp.Or(host.Claims.Boot, &v1alpha1.BootClaims{})}
		if cmdline := samples[i].boot.Cmdline; cmdline != nil {
			cmdlines = append(cmdlines, *cmdline)
		}
	}
	patterns := kernelargs.Generalise(cmdlines)
	for _, s := range samples {
		if s.boot.Cmdline != nil {
			s.pattern, patterns = patterns[0], patterns[1:]
		}
	}
	slices.SortStableFunc(samples, func(a, b *sample) int { return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Name, b.Name)) })
	return samples
}

func byModel(samples []*sample) map[string][]*sample {
	groups := map[string][]*sample{}
	for _, s := range samples {
		groups[s.Model] = append(groups[s.Model], s)
	}
	return groups
}

// Boot proposes the narrowest boot terms that hosts can share.
func Boot(hosts []Host, options Options) (*Proposal, error) {
	if len(hosts) == 0 {
		return nil, errors.New("there is no verified evidence to learn from")
	}
	samples := samplesOf(hosts)
	p := &Proposal{Boot: &v1alpha1.BootPolicy{}, Odd: []Odd{}, Warnings: []string{}}
	groups := byModel(samples)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		p.Models = append(p.Models, Model{name, len(groups[name])})
	}
	markOdd(samples, groups)
	kept := slices.DeleteFunc(slices.Clone(samples), func(s *sample) bool { return s.odd != nil })
	if options.IncludeOdd || len(kept) == 0 {
		kept = samples
	}

	p.pinSecureBoot(kept)
	p.pinLists(kept)
	if err := p.pinPCRs(kept, options.PCRs); err != nil {
		return nil, err
	}
	p.describeUnpinned(kept, options.PCRs)
	p.warn(samples)

	terms, err := compile(p.Boot)
	if err != nil {
		return nil, err
	}
	for _, s := range samples {
		if s.odd != nil {
			outcome, _ := terms.Judge(nil, s.Claims, policy.FileResults{})
			p.Odd = append(p.Odd, Odd{s.Name, s.Model, s.odd, outcome == v1alpha1.Pass})
		}
	}
	return p, nil
}

func compile(boot *v1alpha1.BootPolicy) (*policy.Policy, error) {
	return new(policy.Compiler).Compile(&v1alpha1.TrustPolicySpec{Boot: boot}, nil)
}

// those returns the names of the samples that test picks.
func those(samples []*sample, test func(*sample) bool) []string {
	var names []string
	for _, s := range samples {
		if test(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (p *Proposal) leaves(format string, args ...any) {
	p.Unpinned = append(p.Unpinned, fmt.Sprintf(format, args...))
}

func (p *Proposal) pinSecureBoot(samples []*sample) {
	off := those(samples, func(s *sample) bool { return s.boot.SecureBoot == nil || !*s.boot.SecureBoot })
	if p.Boot.SecureBoot = off == nil; off != nil {
		p.leaves("Secure Boot: it is off or unproved on %s", text.List(off))
	}
}

func (p *Proposal) pinLists(samples []*sample) {
	var all v1alpha1.BootPolicy
	if p.pinnable(firmware, samples) {
		for _, s := range samples {
			all.Firmware = addDigests(all.Firmware, firmwareEntry(s.Host))
		}
	}
	if p.pinnable(applications, samples) {
		for _, s := range samples {
			all.Applications = addDigests(all.Applications, applicationEntries(s.boot)...)
		}
	}
	if p.pinnable(cmdline, samples) {
		for _, s := range samples {
			all.Cmdlines = append(all.Cmdlines, v1alpha1.CmdlinePattern(s.pattern))
		}
		slices.Sort(all.Cmdlines)
	}
	p.Boot.Firmware = bounded(p, firmware, all.Firmware, v1alpha1.MaxBootEntries)
	p.Boot.Applications = bounded(p, applications, all.Applications, v1alpha1.MaxBootEntries)
	p.Boot.Cmdlines = bounded(p, cmdline, slices.Compact(all.Cmdlines), v1alpha1.MaxCmdlines)
}

// pinnable reports whether a list can hold an aspect of all these hosts and still suit the next one.
func (p *Proposal) pinnable(a aspect, samples []*sample) bool {
	if lacking := those(samples, func(s *sample) bool { return a.value(s) == absent }); lacking != nil {
		p.leaves("%s: no boot log proves that on %s; learn a policy for the others with --selector", a.name, text.List(lacking))
		return false
	}
	groups := byModel(samples)
	for _, model := range slices.Sorted(maps.Keys(groups)) {
		// Fewer variants than this fit in a list even if each host has its own.
		const few = 8
		if variants := len(a.count(groups[model])); variants > few && 2*variants > len(groups[model]) {
			p.leaves("%s: %d hosts of %s have %d variants", a.name, len(groups[model]), model, variants)
			return false
		}
	}
	return true
}

func bounded[T any](p *Proposal, a aspect, list []T, limit int) []T {
	if len(list) > limit {
		p.leaves("%s: it would take %d entries, over the limit of %d; split the fleet with --selector", a.name, len(list), limit)
		return nil
	}
	return list
}

func (p *Proposal) pinPCRs(samples []*sample, indices []string) error {
	if len(indices) == 0 {
		return nil
	}
	for _, s := range samples {
		set, err := pcrSet(s.Host, indices)
		if err != nil {
			return err
		}
		if p.Boot.Allowed = addSet(p.Boot.Allowed, set); len(p.Boot.Allowed) > v1alpha1.MaxBootEntries {
			return fmt.Errorf("PCRs %s take more than %d sets of values: pin fewer", strings.Join(indices, ", "), v1alpha1.MaxBootEntries)
		}
	}
	return nil
}

func (p *Proposal) describeUnpinned(samples []*sample, pinned []string) {
	var masked []string
	for _, pattern := range p.Boot.Cmdlines {
		masked = append(masked, slices.DeleteFunc(kernelargs.Split(string(pattern)), func(arg string) bool { return !strings.Contains(arg, "<") })...)
	}
	if slices.Sort(masked); len(masked) > 0 {
		p.leaves("masked values: %s", text.List(slices.Compact(masked)))
	}
	for _, free := range []struct{ index, what string }{
		{"9", "the initrd"}, {"8", "GRUB's other commands"}, {"7", "the Secure Boot keys"}, {"2", "option ROMs"}, {"1", "firmware settings"},
	} {
		if slices.Contains(pinned, free.index) {
			continue
		}
		values := map[string]bool{}
		for _, s := range samples {
			// A PCR that nothing extended is all zeros, and would pin nothing.
			values[strings.TrimLeft(string(s.Claims.PCRs[free.index]), "0")] = true
		}
		switch {
		case values[""]:
			p.leaves("%s: not every host measures PCR %s", free.what, free.index)
		case len(values) == 1:
			p.leaves("%s: PCR %s is the same on all hosts, so --pcrs %[2]s would pin that", free.what, free.index)
		default:
			p.leaves("%s: PCR %s has %d values on %d hosts", free.what, free.index, len(values), len(samples))
		}
	}
}

// warn names the opt-ins that some hosts need. Learning never makes them.
func (p *Proposal) warn(samples []*sample) {
	if weak := those(samples, func(s *sample) bool { return s.Claims.Bank == v1alpha1.SHA1 }); weak != nil {
		p.Warnings = append(p.Warnings, "only a SHA-1 bank, which fails without boot.allowSHA1: "+text.List(weak))
	}
	if empty := those(samples, func(s *sample) bool { return len(s.Claims.UnmeasuredBanks) > 0 }); empty != nil {
		p.Warnings = append(p.Warnings, "a bank that the firmware leaves empty, which fails without boot.allowUnmeasuredBanks: "+text.List(empty))
	}
}
