package learn

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"plinth.dev/plinth/pkg/kernelargs"
)

// aspect is one way in which boots are compared.
type aspect struct {
	name string
	// value is equal for hosts that are alike.
	value func(*sample) string
	// differs says how a host that proves the aspect differs from a usual one that does.
	differs func(usual, odd *sample) string
	// ofModel is true if hosts of different models are expected to differ.
	ofModel bool
}

// absent is an aspect's value on a host that does not prove it. No command line holds a zero byte.
const absent = "\x00"

var (
	secureBoot = aspect{
		name: "Secure Boot",
		value: func(s *sample) string {
			if s.boot.SecureBoot == nil {
				return absent
			}
			return strconv.FormatBool(*s.boot.SecureBoot)
		},
		differs: func(_, odd *sample) string {
			if *odd.boot.SecureBoot {
				return "Secure Boot is on"
			}
			return "Secure Boot is off"
		},
	}
	firmware = aspect{
		name: "the firmware", ofModel: true,
		value: func(s *sample) string {
			if s.boot.Firmware == nil {
				return absent
			}
			return string(s.boot.Firmware.Digest)
		},
		differs: func(usual, odd *sample) string {
			name := func(s *sample) string {
				return strings.TrimSpace(fmt.Sprintf("%s (%.12s)", s.boot.Firmware.Version, s.boot.Firmware.Digest))
			}
			return fmt.Sprintf("the firmware is %s, where most have %s", name(odd), name(usual))
		},
	}
	applications = aspect{
		name: "the boot applications",
		value: func(s *sample) string {
			if len(s.boot.Applications) == 0 {
				return absent
			}
			var digests strings.Builder
			for _, a := range s.boot.Applications {
				digests.WriteString(string(a.Digest))
			}
			return digests.String()
		},
		differs: func(usual, odd *sample) string {
			var others []string
			known := applicationEntries(usual.boot)
			for _, entry := range addDigests(slices.Clone(known), applicationEntries(odd.boot)...)[len(known):] {
				others = append(others, fmt.Sprintf("%s (%.12s)", entry.Name, entry.Digest))
			}
			if others == nil {
				return "it started fewer boot applications, or in another order"
			}
			return "it started " + strings.Join(others, " and ")
		},
	}
	cmdline = aspect{
		name: "the kernel command line",
		value: func(s *sample) string {
			if s.boot.Cmdline == nil {
				return absent
			}
			return s.pattern
		},
		differs: func(usual, odd *sample) string {
			return "the kernel command line " + kernelargs.Literal(usual.pattern).Compare(kernelargs.Split(odd.pattern)).String()
		},
	}
)

func (a aspect) count(samples []*sample) map[string]int {
	counts := map[string]int{}
	for _, s := range samples {
		counts[a.value(s)]++
	}
	return counts
}

// quorum is the fewest hosts among which one can be odd.
const quorum = 3

// markOdd compares each host with those of its model. A host with too few of those is compared with
// the whole fleet, so that reporting a model of its own does not hide it.
func markOdd(samples []*sample, groups map[string][]*sample) {
	var loners []*sample
	for _, group := range groups {
		if len(group) < quorum {
			loners = append(loners, group...)
		}
	}
	for _, a := range []aspect{secureBoot, firmware, applications, cmdline} {
		for _, group := range groups {
			a.mark(group, group)
		}
		if !a.ofModel {
			a.mark(loners, samples)
		}
	}
}

// mark notes the aspect on each of hosts whose value is rare among peers: held by one in twenty at most.
// A larger share is taken for an upgrade under way, and if many are rare then none is odd.
func (a aspect) mark(hosts, peers []*sample) {
	counts := a.count(peers)
	isRare := func(s *sample) bool { return counts[a.value(s)] <= max(1, len(peers)/20) }
	if len(peers) < quorum || quorum*len(those(peers, isRare)) > len(peers) {
		return
	}
	usual := slices.MaxFunc(peers, func(x, y *sample) int { return counts[a.value(x)] - counts[a.value(y)] })
	for _, s := range hosts {
		switch {
		case !isRare(s):
		case a.value(s) == absent:
			s.odd = append(s.odd, "no boot log proves "+a.name)
		case a.value(usual) == absent:
			// Proving more than its peers is no fault.
		default:
			s.odd = append(s.odd, a.differs(usual, s))
		}
	}
}
