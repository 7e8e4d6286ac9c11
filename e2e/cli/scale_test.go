package cli_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

// BenchmarkFigureLargeFleet times the commands on 5,000 stored nodes, of which half are Untrusted,
// beside `kubectl get nodereports`.
func BenchmarkFigureLargeFleet(b *testing.B) {
	const nodes, rounds = 5000, 5
	bed := testbed.New(b, testbed.Options{NoAgents: true, NoControllers: true, NoAggregator: true})
	bed.Must(bed.Client.Create(b.Context(), testbed.Policy()))
	// Admission lets only the aggregator's name set trust labels.
	config, err := bed.UserConfig("system:serviceaccount:"+testbed.Namespace+":plinth-aggregator", "system:masters")
	bed.Must(err)
	seeder := bed.ClientFor(config)
	indexes := make([]int, nodes)
	for i := range indexes {
		indexes[i] = i
	}
	bed.Must(errors.Join(kube.Each(indexes, func(i int) error { return storeNode(b.Context(), seeder, i) })...))

	times := map[string][]float64{}
	measure := func(name string, run func(...string) testbed.Result, code int, phrase string, args ...string) {
		start := time.Now()
		result := run(args...)
		times[name] = append(times[name], float64(time.Since(start).Milliseconds()))
		expect(b, result, code, phrase)
	}
	learned := filepath.Join(b.TempDir(), "policy.yaml")
	bed.Must(os.WriteFile(learned, []byte(bed.MustPlinth("policy", "learn", "--name", testbed.PolicyName)), 0o600))
	for range rounds {
		measure("learn", bed.Plinth, 0, "root=UUID=<uuid> ro mitigations=off", "policy", "learn")
		measure("test", bed.Plinth, 0, "2500 would change verdict", "policy", "test", "--enforce", "-f", learned)
		measure("kubectl", bed.Kubectl, 0, "node-4999", "get", "nodereports")
		measure("status", bed.Plinth, 1, "2500 Trusted, 2500 Untrusted", "status")
		measure("explain", bed.Plinth, 1, "mitigations=off", "explain", "node", "node-0001")
	}
	measure("release", bed.Plinth, 0, "and 4995 more", "release", "--all", "--yes")
	median := func(name string) float64 { return slices.Sorted(slices.Values(times[name]))[len(times[name])/2] }
	b.ReportMetric(median("status"), "status_5000_ms")
	b.ReportMetric(median("status")/median("kubectl"), "status_vs_kubectl_get")
	b.ReportMetric(median("explain"), "explain_5000_ms")
	b.ReportMetric(median("learn"), "policy_learn_5000_ms")
	b.ReportMetric(median("test"), "policy_test_5000_ms")
	b.ReportMetric(median("release"), "release_5000_ms")
}

// storeNode stores a node's three objects at about the size that they have in a real cluster.
func storeNode(ctx context.Context, c client.Client, i int) error {
	meta := metav1.ObjectMeta{Name: fmt.Sprintf("node-%04d", i)}
	key := v1alpha1.KeyHash(fmt.Sprintf("%064x", i))
	status := v1alpha1.NodeReportStatus{
		Verdict: v1alpha1.Trusted, Reason: reason.Verified, Since: metav1.Now(), EndorsementKey: key,
		Policies: []v1alpha1.PolicyResult{{Name: testbed.PolicyName, Mode: v1alpha1.Enforce, Outcome: v1alpha1.Pass}},
		Claims: &v1alpha1.Claims{
			TPM: v1alpha1.TPMClaims{FirmwareVersion: "0000000000000001"}, Bank: v1alpha1.SHA256,
			PCRs: map[string]v1alpha1.Hex{}, Boot: &v1alpha1.BootClaims{Cmdline: new(fmt.Sprintf("root=UUID=%08x-55d8-4a4c-9d55-0a6d0d7c1f11 ro", i))},
		},
	}
	for pcr := range 10 {
		status.Claims.PCRs[strconv.Itoa(pcr)] = v1alpha1.Hex(strings.Repeat("a", 64))
	}
	for module := range 120 {
		status.SelfReported.Platform.KernelModules = append(status.SelfReported.Platform.KernelModules, fmt.Sprintf("module_%03d", module))
	}
	node := &corev1.Node{ObjectMeta: *meta.DeepCopy()}
	for image := range 30 {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("registry.example/app@sha256:%064x", image)}})
	}
	node.Labels = map[string]string{marks.Trusted: strconv.FormatBool(i%2 == 0)}
	if i%2 == 1 {
		status.Verdict, status.Reason, status.Policies[0].Outcome = v1alpha1.Untrusted, reason.PCRsNotAllowed, v1alpha1.Fail
		*status.Claims.Boot.Cmdline += " mitigations=off"
		node.Spec.Taints = []corev1.Taint{marks.DefaultTaintKeys.UntrustedTaint(corev1.TaintEffectNoSchedule)}
	}
	report := &v1alpha1.NodeReport{ObjectMeta: meta}
	enrollment := &v1alpha1.Enrollment{ObjectMeta: meta, Spec: v1alpha1.EnrollmentSpec{EndorsementKey: key, Approved: true}}
	err := errors.Join(c.Create(ctx, node), c.Create(ctx, enrollment), c.Create(ctx, report))
	report.Status = status
	enrollment.Status.Proof = &v1alpha1.Proof{
		EndorsementKey: key, EndorsementPublic: make([]byte, 314), AttestationPublic: make([]byte, 88), Certificate: make([]byte, 1100), Time: metav1.Now(),
	}
	return errors.Join(err, c.Status().Update(ctx, report), c.Status().Update(ctx, enrollment))
}
