package enrollment

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestPlan(t *testing.T) {
	const a, b, c, revoked, taken v1alpha1.KeyHash = "a", "b", "c", "revoked", "taken"
	ledger := &Ledger{holders: map[v1alpha1.KeyHash][]string{a: {"n"}, taken: {"other"}}, revoked: map[v1alpha1.KeyHash]bool{revoked: true}}
	for _, test := range []struct {
		name          string
		pinned, shown v1alpha1.KeyHash
		approved      bool
		request       Request
		want          Approval
		refusal       string
	}{
		{name: "first approval", pinned: a, shown: a, want: Approval{Key: a, Changed: true}},
		{name: "again", pinned: a, shown: a, approved: true, want: Approval{Key: a}},
		{name: "ahead", request: Request{Key: b}, want: Approval{Key: b, Changed: true, Ahead: true}},
		{name: "no TPM", refusal: "has shown no TPM"},
		{name: "not the key expected", pinned: a, shown: a, request: Request{Key: b}, refusal: "holds the TPM with key a, not b"},
		{name: "swapped", pinned: a, shown: b, refusal: "--replace"},
		{name: "swapped, all", pinned: a, shown: b, request: Request{Key: a}, refusal: "holds the TPM with key b"},
		{name: "replace", pinned: a, shown: b, request: Request{Replace: true}, want: Approval{Key: b, Retired: a, Changed: true}},
		{name: "replace again", pinned: a, shown: a, approved: true, request: Request{Replace: true}, want: Approval{Key: a}},
		{name: "replace ahead", pinned: a, shown: a, request: Request{Key: b, Replace: true}, want: Approval{Key: b, Retired: a, Changed: true, Ahead: true}},
		{name: "replace with a third", pinned: a, shown: b, request: Request{Key: c, Replace: true}, refusal: "holds the TPM with key b"},
		{name: "the retired TPM returns", pinned: a, shown: revoked, request: Request{Replace: true}, refusal: "--reinstate"},
		{name: "revoked", pinned: revoked, shown: revoked, approved: true, refusal: "--reinstate"},
		{name: "reinstate", pinned: revoked, shown: revoked, approved: true, request: Request{Reinstate: true}, want: Approval{Key: revoked, Reinstated: true, Changed: true}},
		{name: "another node's", shown: taken, refusal: "belongs to other"},
		{name: "another node's, ahead", request: Request{Key: taken}, refusal: "--move"},
		{name: "another node's, as a replacement", pinned: a, shown: taken, request: Request{Replace: true}, refusal: "--move"},
		{name: "move", shown: taken, request: Request{Move: true}, want: Approval{Key: taken, MovedFrom: []string{"other"}, Changed: true}},
		{name: "move over a pin", pinned: a, shown: taken, request: Request{Move: true}, refusal: "--replace"},
	} {
		r := record{pinned: test.pinned, shown: test.shown}
		if test.pinned != "" {
			r.enrollment = &v1alpha1.Enrollment{Spec: v1alpha1.EnrollmentSpec{EndorsementKey: test.pinned, Approved: test.approved}}
		}
		test.request.Node, test.want.Node = "n", "n"
		got, err := ledger.plan(test.request, r)
		if test.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("%s: got %+v, %v; want a refusal with %q", test.name, got, err, test.refusal)
			}
		} else if diff := cmp.Diff(&test.want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %v\n%s", test.name, err, diff)
		}
	}
}

func TestParseKey(t *testing.T) {
	want := strings.Repeat("ab", 32)
	for _, spelling := range []string{want, strings.ToUpper(want), "sha256:" + want, "SHA256:" + want, "0x" + want, " " + want + "\r\n"} {
		if got, err := ParseKey(spelling); string(got) != want {
			t.Errorf("%q: got %q, %v", spelling, got, err)
		}
	}
	for _, wrong := range []string{"", want[:12], want + "ab", "sha1:" + want, "zz" + want[2:]} {
		if got, err := ParseKey(wrong); err == nil {
			t.Errorf("%q: got %q", wrong, got)
		}
	}
}
