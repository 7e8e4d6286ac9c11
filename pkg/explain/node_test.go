package explain

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

func TestDescribe(t *testing.T) {
	now := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	type status = v1alpha1.NodeReportStatus
	window := func(d time.Duration) *v1alpha1.MaintenanceWindow {
		return &v1alpha1.MaintenanceWindow{Until: metav1.NewTime(now.Add(d))}
	}
	for want, change := range map[string]func(*Subject, *status){
		"it is drained, honouring PodDisruptionBudgets, and its policies ask for its pods to be quarantined": func(_ *Subject, s *status) {
			s.Enforcement = v1alpha1.Enforcement{Withdrawal: v1alpha1.WithdrawalActive, Action: v1alpha1.ActionDrain, Quarantine: true}
		},
		"taint plinth.dev/untrusted:NoExecute, so it loses the pods": func(n *Subject, _ *status) {
			n.Node.Spec.Taints = []corev1.Taint{marks.DefaultTaintKeys.UntrustedTaint(corev1.TaintEffectNoExecute)}
		},
		"the budget is spent":                       func(_ *Subject, s *status) { s.Enforcement.Withdrawal = v1alpha1.WithdrawalOverBudget },
		"in maintenance until 2027-01-01T13:00:00Z": func(_ *Subject, s *status) { s.Enforcement.Maintenance = window(time.Hour) },
		"window ran out at 2027-01-01T11:00:00Z":    func(_ *Subject, s *status) { s.Enforcement.Maintenance = window(-time.Hour) },
		"until `plinth resume n`":                   func(n *Subject, _ *status) { n.Node.Labels = map[string]string{marks.Released: "true"} },
		"until `plinth resume --all`":               func(_ *Subject, s *status) { s.Enforcement.Released = true },
		"gone for good, run `plinth forget n`":      func(n *Subject, _ *status) { n.Node = nil },
		"`plinth forget n` lets it leave":           func(_ *Subject, s *status) { s.Policies = []v1alpha1.PolicyResult{{Kept: true}} },
		"`plinth approve n --replace`":              func(_ *Subject, s *status) { s.Refusal = &v1alpha1.Finding{Reason: reason.TPMChanged} },
		"tpm2_dictionarylockout": func(_ *Subject, s *status) {
			s.SelfReported.Problems = []v1alpha1.Finding{{Reason: reason.TPMLockedOut}}
		},
		"has not reported on this node": func(_ *Subject, s *status) { *s = status{} },
	} {
		subject := &Subject{Name: "n", Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, Report: &v1alpha1.NodeReport{
			Status: status{Verdict: v1alpha1.Untrusted, Reason: reason.SecureBootOff},
		}}
		said := func() string {
			n := describe(subject, &installation.Installation{}, now)
			return strings.Join(append(append(n.Consequences, n.Advice...), n.Message), "\n")
		}
		if strings.Contains(said(), want) {
			t.Errorf("%q is said without a cause", want)
		}
		if change(subject, &subject.Report.Status); !strings.Contains(said(), want) {
			t.Errorf("want %q in:\n%s", want, said())
		}
	}
}

func TestClosestPicksTheMostSimilarPeerThatPasses(t *testing.T) {
	claims := func(cmdline string, firmware v1alpha1.Hex) *v1alpha1.Claims {
		return &v1alpha1.Claims{Boot: &v1alpha1.BootClaims{Cmdline: &cmdline, Firmware: &v1alpha1.Firmware{Digest: firmware}}}
	}
	peer := func(name string, outcome v1alpha1.Outcome, c *v1alpha1.Claims) *v1alpha1.NodeReport {
		return &v1alpha1.NodeReport{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.NodeReportStatus{
			Claims: c, Policies: []v1alpha1.PolicyResult{{Name: "p", Outcome: outcome}},
		}}
	}
	own := claims("ro mitigations=off", "aa")
	got := closest(own, "p", []*v1alpha1.NodeReport{
		nil, peer("itself", v1alpha1.Fail, own), peer("other-model", v1alpha1.Pass, claims("ro", "bb")), peer("twin", v1alpha1.Pass, claims("ro", "aa")),
	})
	if got == nil || got.Peer != "twin" || len(got.Lines) != 1 || !strings.Contains(got.Lines[0], "mitigations=off") {
		t.Errorf("got %+v", got)
	}
}
