package learn

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"sync"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/verify"
)

// Files gathers what hosts have measured. The zero value works, and Add is safe for concurrent use.
type Files struct {
	mu    sync.Mutex
	hosts int
	// seen is by digest.
	seen             map[string]sighting
	violations, weak []string
}

// sighting is where a file was first seen. host is empty once a second has it too.
type sighting struct{ host, path string }

// Add takes the measurements of a host's log that its quote proves.
func (f *Files) Add(host string, quote *verify.Verified, log []byte) error {
	paths := map[string]string{}
	var violation, weak bool
	padded, err := policy.ReplayLog(quote, log, func(e *ima.Entry) {
		if e.Violation() {
			violation = true
		} else if !ima.IsZero(e.Digest) {
			paths[string(e.Digest)], weak = string(e.Name), weak || len(e.Digest) == sha1.Size
		}
	})
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return fmt.Errorf("its kernel measures no files: give it an IMA policy, such as ima_policy=tcb")
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hosts++; f.seen == nil {
		f.seen = map[string]sighting{}
	}
	for digest, path := range paths {
		if first, shared := f.seen[digest]; shared {
			f.seen[digest] = sighting{path: first.path}
		} else {
			f.seen[digest] = sighting{host, text.Line(path, 200)}
		}
	}
	if violation {
		f.violations = append(f.violations, host)
	}
	if weak || padded {
		f.weak = append(f.weak, host)
	}
	return nil
}

// Into adds every digest to list, and returns the sorted paths of those that it lacked.
func (f *Files) Into(list *allowlist.List) ([]string, error) {
	var added []string
	for digest, first := range f.seen {
		if list.Has([]byte(digest)) {
			continue
		}
		if err := list.Add([]byte(digest)); err != nil {
			return nil, fmt.Errorf("%q: %w", first.path, err)
		}
		added = append(added, first.path)
	}
	slices.Sort(added)
	return added, nil
}

// Warnings names the opt-ins that some hosts need, and the hosts with files that no other has.
func (f *Files) Warnings() []string {
	var warnings []string
	if f.violations != nil {
		warnings = append(warnings, "IMA violations, which fail without runtime.allowViolations: "+text.List(slices.Sorted(slices.Values(f.violations))))
	}
	if f.weak != nil {
		warnings = append(warnings, "SHA-1 in the IMA log, which fails without runtime.allowSHA1: "+text.List(slices.Sorted(slices.Values(f.weak))))
	}
	if f.hosts < quorum {
		return warnings
	}
	own := map[string][]string{}
	for _, first := range f.seen {
		if first.host != "" {
			own[first.host] = append(own[first.host], first.path)
		}
	}
	for _, host := range slices.Sorted(maps.Keys(own)) {
		slices.Sort(own[host])
		warnings = append(warnings, fmt.Sprintf("only %s measured these files, and the list allows them: %s", host, text.List(own[host])))
	}
	return warnings
}
