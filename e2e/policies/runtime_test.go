package policies

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
)

// checksums returns what sha256sum prints for the files of the good boot, and n more.
func checksums(n int) string {
	var sums strings.Builder
	for e := range ima.Entries(sampleboot.Good.IMA()) {
		fmt.Fprintf(&sums, "%x  %s\n", e.Digest, e.Name)
	}
	for i := range n {
		fmt.Fprintf(&sums, "%x  /usr/lib/%d.so\n", sha256.Sum256(fmt.Append(nil, i)), i)
	}
	return sums.String()
}

func TestLargeAllowList(t *testing.T) {
	bed := start(t)
	list := save(t, plinth(t, bed, "policy allowlist files "+save(t, checksums(200_000)), 0, "200007 digests"))
	if result := bed.Kubectl("apply", "-f", list); result.Code != 0 {
		t.Fatal(result)
	}
	parts := func() int {
		var stored metav1.PartialObjectMetadataList
		stored.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
		bed.Must(bed.Client.List(t.Context(), &stored, client.InNamespace(testbed.Namespace), client.MatchingLabels{allowlist.Label: "files"}))
		return len(stored.Items)
	}
	before := parts()

	policy := trustPolicy("runtime", "{mode: Enforce, action: Label, runtime: {lists: [{configMap: files}]}}")
	t.Cleanup(func() { bed.Delete(policy) })
	predict(t, bed, save(t, policy), 0, 3)

	bed.Must(bed.Node("node-1").Machine.Measure("/usr/lib/199999.so", sha256.Sum256([]byte("199999"))))
	bed.Must(bed.Node("node-1").Machine.Measure("/tmp/miner", sha256.Sum256([]byte("miner"))))
	report := bed.WaitVerdict("node-1", v1alpha1.Untrusted, reason.FileNotAllowed)
	if findings := report.Status.Policies[0].Findings; len(findings) != 1 {
		t.Errorf("got %q", findings)
	}
	plinth(t, bed, "explain node node-1", 1, `"/tmp/miner"`)

	// A canary's files join the list, and the log is judged again from its start.
	plinth(t, bed, "policy allowlist files --add --node node-1 --apply", 0, "/tmp/miner", "1 of them new")
	bed.WaitVerdict("node-1", v1alpha1.Trusted)
	if after := parts(); after != before {
		t.Errorf("the list went from %d ConfigMaps to %d", before, after)
	}
	plinth(t, bed, "policy allowlist files --apply "+save(t, checksums(0)), 0, "in 1 ConfigMap")
	bed.WaitVerdict("node-1", v1alpha1.Untrusted, reason.FileNotAllowed)
	if after := parts(); after != 1 {
		t.Errorf("%d ConfigMaps are left", after)
	}
	plinth(t, bed, "policy allowlist "+testbed.RootsName+" --apply "+save(t, checksums(0)), 2, "was not made by this command")

	bed.Must(bed.Node("node-1").Reboot(t.Context(), sampleboot.Good))
	waitAll(bed, v1alpha1.Trusted)
}

func TestRuntimeTermsAreTriedBeforeTheyApply(t *testing.T) {
	bed := start(t)
	learned := plinth(t, bed, "policy learn --name tried --runtime", 0, "name: tried-files")
	bed.ApplyForTest(learned)
	waitReady(bed, "tried", metav1.ConditionTrue)
	bed.Must(bed.Node("node-2").Machine.Measure("/var/cache/plugin.so", sha256.Sum256([]byte("plugin"))))
	bed.Eventually("the audit to fail node-2 and pass the others", func() error {
		var p v1alpha1.TrustPolicy
		if bed.Get("tried", &p); p.Status.Nodes != (v1alpha1.PolicyCounts{Selected: 3, Passing: 2, Failing: 1}) {
			return fmt.Errorf("it has %+v", p.Status.Nodes)
		}
		return nil
	})
	bed.WaitVerdict("node-2", v1alpha1.Unmanaged)

	// Reports show what unchanged terms make of a node. Changed ones need its log.
	excluding := save(t, trustPolicy("tried", "{mode: Enforce, action: Label, runtime: {lists: [{configMap: tried-files}], exclude: [/var/cache/**]}}"))
	plinth(t, bed, "policy test -f "+excluding, 0, "3 would change verdict, and 0 would lose trust")
	agent := bed.Node("node-2").Agent
	agent.Kill()
	plinth(t, bed, "policy test --enforce -f "+save(t, learned), 1, "/var/cache/plugin.so")
	plinth(t, bed, "policy test -f "+excluding, 2, "could not tell what would become of 1 node")
	plinth(t, bed, "policy learn --runtime", 2, "could not tell which files ran on node-2")

	bed.Must(bed.Node("node-2").Reboot(t.Context(), sampleboot.Good))
}
