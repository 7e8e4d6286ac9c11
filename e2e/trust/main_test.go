// Package trust_test drives attestation on the real programs: verdicts, enrolment, and what is refused.
package trust_test

import (
	"testing"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// node-1 and node-2 are bystanders: a test that harms a node adds one of its own.
var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(2)}}

func TestMain(m *testing.M) { shared.Main(m) }

// unharmed fails the test, when it ends, if anything about a bystander was written during it.
func unharmed(t *testing.T, bed *testbed.Test) {
	bed.WaitVerdict("node-1", v1alpha1.Trusted)
	since := bed.Revision()
	t.Cleanup(func() {
		writes, err := bed.WritesSince(bed.Context(), since)
		bed.Must(err)
		for _, w := range writes.Without("leases") {
			if w.Name == "node-1" && w.Resource != "nodes" {
				t.Errorf("the %s of node-1 was written", w.Resource)
			}
		}
		bed.WaitMarks("node-1", "true")
	})
}
