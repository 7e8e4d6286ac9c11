package marker

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

var unverified = marks.DefaultTaintKeys.UnverifiedTaint()

// trustedNode was verified in the boot "old". An empty value in amend removes a label.
func trustedNode(version string, amend map[string]string) *corev1.Node {
	labels := map[string]string{marks.Trusted: "true", marks.Enforced: marks.EnforcedTaints, marks.Boot: "old"}
	maps.Copy(labels, amend)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version, Labels: labels}}
}

func TestLower(t *testing.T) {
	const (
		label = `{"metadata":{"resourceVersion":"1","labels":{"` + marks.Trusted + `":null}}`
		both  = label + `,"spec":{"taints":[{"key":"plinth.dev/unverified","effect":"NoSchedule"}]}}`
	)
	for name, c := range map[string]struct {
		fingerprint string
		labels      map[string]string
		want        string
	}{
		"another boot":     {"new", nil, both},
		"no boot label":    {"new", map[string]string{marks.Boot: ""}, both},
		"released=false":   {"new", map[string]string{marks.Released: "false"}, both},
		"labels only":      {"new", map[string]string{marks.Enforced: marks.EnforcedLabels}, label + "}"},
		"the same boot":    {"old", nil, ""},
		"TPM not read yet": {"", nil, ""},
		"not enforced":     {"new", map[string]string{marks.Enforced: ""}, ""},
		"released":         {"new", map[string]string{marks.Released: "true"}, ""},
		"external":         {"new", map[string]string{marks.External: "true", marks.Boot: ""}, ""},
		"Untrusted":        {"new", map[string]string{marks.Trusted: "false"}, ""},
		"Pending":          {"new", map[string]string{marks.Trusted: ""}, ""},
	} {
		node := trustedNode("1", c.labels)
		if patch, err := Lower(node, c.fingerprint, unverified).Patch(node); err != nil || string(patch) != c.want {
			t.Errorf("%s: got %s (%v), want %s", name, patch, err, c.want)
		}
	}
}

func TestDescribe(t *testing.T) {
	change := Describe(&v1alpha1.SelfReported{Platform: v1alpha1.Platform{TPMManufacturer: "IFX", TPMFirmware: "7.85.17.51968", SGX: true, IOMMU: true, Lockdown: "none"}})
	want := map[string]string{
		LabelTPM: "2.0", LabelTPMManufacturer: "IFX", LabelTPMFirmware: "7.85.17.51968", LabelSGX: "true", LabelIOMMU: "true", LabelLockdown: "none",
	}
	if diff := cmp.Diff(want, change.Labels); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !change.DropLabel(LabelSEV) || change.DropLabel(marks.Trusted) || change.DropLabel("platform.plinth.dev.example.com/x") {
		t.Error("the wrong labels are dropped")
	}
	for code, dropped := range map[reason.Code]bool{reason.NoTPM: true, reason.TPMBusy: false} {
		if Describe(&v1alpha1.SelfReported{Problems: []v1alpha1.Finding{{Reason: code}}}).DropLabel(LabelTPMFirmware) != dropped {
			t.Errorf("with %s, the TPM's labels are dropped: %t", code, !dropped)
		}
	}
	if Describe(nil).DropLabel != nil {
		t.Error("labels are dropped before anything is known")
	}
}

func FuzzLabelValue(f *testing.F) {
	for _, seed := range []string{"IFX", " ST\x00\xff", "-a b-", strings.Repeat("a.", 40), "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if faults := validation.IsValidLabelValue(labelValue(s)); len(faults) > 0 {
			t.Errorf("%q: %v", labelValue(s), faults)
		}
	})
}
