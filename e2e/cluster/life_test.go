package cluster_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/pkg/addon"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/trial"
)

// story is one release's life. Each step starts where the last ended.
type story struct {
	*cluster
	machine  *machine.Machine
	addonPod types.UID
}

func TestFromInstallToUninstall(t *testing.T) {
	if work == "" {
		t.Skip("it needs root and a real kubelet: run `make e2e`")
	}
	s := &story{cluster: startCluster(t)}
	s.step("an install with no values reports a node that has no TPM", s.install)
	s.step("the aggregator passes the restricted level", s.restricted)
	s.step("only the plugin's grant opens a device", s.device)
	s.step("a node with a TPM becomes Trusted", s.trust)
	s.step("a report comes through the Service", s.report)
	s.step("Vault is unsealed", s.vault)
	s.step("tampering evicts a workload", s.tamper)
	s.step("a good boot restores the node", s.reboot)
	s.step("an addon's pod runs", s.addon)
	s.step("an upgrade changes no marks", s.upgrade)
	s.step("an uninstall leaves nothing in the way", s.remove)
	s.step("a trial needs no TPM", s.trial)
}

func (s *story) install() {
	s.expect(s.helm("install", ""), "plinth status")
	s.awaitReport("no TPM", func(r *v1alpha1.NodeReportStatus) bool {
		return r.Verdict == v1alpha1.Unmanaged &&
			slices.ContainsFunc(r.SelfReported.Problems, func(f v1alpha1.Finding) bool { return f.Reason == reason.NoTPM })
	})
	if taints := s.node(node).Spec.Taints; len(taints) > 0 {
		s.t.Errorf("the node has the taints %v", taints)
	}
	s.expect(s.run("plinth", "status", "--wait"), "neither in the control plane nor labelled")
}

func (s *story) restricted() {
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	var aggregator appsv1.Deployment
	s.must(s.Client.Get(s.t.Context(), client.ObjectKey{Namespace: namespace, Name: "plinth-aggregator"}, &aggregator))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "strict", Name: "copy"}, Spec: aggregator.Spec.Template.Spec}
	pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	s.eventually("its pod to be admitted", func() error { return s.Client.Create(s.t.Context(), pod, client.DryRunAll) })
}

// device stands FUSE's device in for the TPM's, which the kernel may have no driver for. Opening it does
// nothing, and containers are refused it just the same.
func (s *story) device() {
	s.must(unix.Mknod("/dev/tpmrm0", unix.S_IFCHR|0o660, int(unix.Mkdev(10, 229))))
	s.must(os.Chown("/dev/tpmrm0", 59, 59))
	opener := func(namespace, name, asks string) string {
		return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: %s, labels: {app: %[2]s}}
spec:
  restartPolicy: Never
  volumes: [{name: tpm, hostPath: {path: /dev/tpmrm0}}]
  containers:
  - name: open
    image: %s
    command: [/busybox, sh, -c, "true <>/dev/tpmrm0"]
    securityContext: {capabilities: {drop: [ALL], add: [DAC_OVERRIDE]}}
    %s`, namespace, name, busybox, asks)
	}
	const resource = "resources: {limits: {tpm.plinth.dev/tpmrm0: 1}}"
	s.apply(opener(namespace, "mounted", "volumeMounts: [{name: tpm, mountPath: /dev/tpmrm0}]"))
	s.expect(fmt.Sprint(s.Apply(s.t.Context(), opener("default", "stranger", resource))), "for the Plinth agent alone")
	s.awaitPod("mounted", corev1.PodFailed)
	s.expect(s.run("kubectl", "logs", "--namespace", namespace, "mounted"), "Operation not permitted")
	s.apply(opener(namespace, "granted", resource))
	s.awaitPod("granted", corev1.PodSucceeded)
	s.must(os.Remove("/dev/tpmrm0"))
}

func (s *story) trust() {
	var err error
	s.machine, err = machine.New(s.t.Context(), "/run/machine", machine.Certified)
	s.must(err)
	s.must(s.machine.Boot(s.t.Context(), sampleboot.Good))
	s.helm("upgrade", `
agent: {tpm: {path: /run/machine/tpm.sock}, securityfs: /run/machine/securityfs}
features:
  vault: {enabled: true, namespaces: [default]}
  addons: {enabled: true}
  networkBaselines: {enabled: true}
  propagation: {enabled: true, namespaces: [default]}
`)
	s.awaitReport("a boot", func(r *v1alpha1.NodeReportStatus) bool { return r.Claims != nil })
	s.run("plinth", "approve", node, "--yes")
	pins, err := json.Marshal(trial.PCRSet(sampleboot.Good))
	s.must(err)
	s.apply(fmt.Sprintf(`
apiVersion: plinth.dev/v1alpha1
kind: TrustPolicy
metadata: {name: workers}
spec: {mode: Enforce, nodeSelector: {}, boot: {secureBoot: true, allowed: [%s]}}`, pins))
	s.awaitMark(node, marks.Trusted+"=true")
}

func (s *story) report() {
	var report struct {
		Payload struct{ Trusted bool }
	}
	s.eventually("the Service to lead to the new aggregator", func() error {
		output, err := s.try("plinth", "report", node, "-o", "json")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(output), &report)
	})
	if !report.Payload.Trusted {
		s.t.Error("the report does not say that the node is trusted")
	}
}

// tamper also shows that the API server reaches the webhooks, without which the pod would get no node.
func (s *story) tamper() {
	s.apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: bank, labels: {plinth.dev/require-trusted: "true"}}}
---
apiVersion: v1
kind: Pod
metadata: {namespace: bank, name: teller, labels: {app: teller}}
spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: "` + busybox + `"}]}`)
	pod := s.awaitPod("teller", corev1.PodRunning)
	s.must(s.machine.Extend(9, sha256.Sum256([]byte("tampered"))))
	s.awaitMark(node, "plinth.dev/untrusted:NoSchedule")
	s.awaitGone(pod)
}

// reboot makes the device plugin register with a new kubelet, or the new agent could not be admitted.
func (s *story) reboot() {
	s.kubelet.Kill()
	s.must(s.machine.Boot(s.t.Context(), sampleboot.Good))
	s.startKubelet()
	s.run("kubectl", "delete", "pods", "--namespace", namespace, "--selector=app.kubernetes.io/component=agent", "--wait=false")
	s.awaitMark(node, marks.Trusted+"=true")
	s.awaitVerdict(v1alpha1.Trusted)
}

// upgrade replaces every pod, and tries the settings that the other steps do not.
func (s *story) upgrade() {
	s.run("kubectl", "label", "node", node, marks.Aggregator+"=true")
	before := s.node(node)
	changes, err := s.Clientset.CoreV1().Nodes().Watch(s.t.Context(), metav1.ListOptions{ResourceVersion: before.ResourceVersion})
	s.must(err)
	defer changes.Stop()
	s.helm("upgrade", `{aggregator: {placement: Required}, agent: {tpm: {access: Privileged}, metrics: {exposed: true}}, priorityQuota: true}`)
	s.expect(s.run("kubectl", "get", "--namespace", namespace, "deployment/plinth-aggregator", "poddisruptionbudget/plinth-aggregator"), "2/2")
	s.eventually("the new agent to hear from the new aggregator", func() error {
		metrics, err := s.try("busybox", "wget", "-Y", "off", "-qO-", "http://"+nodeIP+":9810/metrics")
		if err == nil && !strings.Contains(metrics, `plinth_agent_verdict{verdict="Trusted"} 1`) {
			err = fmt.Errorf("its metrics are:\n%s", metrics)
		}
		return err
	})
	s.run("kubectl", "annotate", "node", node, "upgraded=true")
	for change := range changes.ResultChan() {
		now := change.Object.(*corev1.Node)
		if !slices.Equal(marksOf(now), marksOf(before)) {
			s.t.Errorf("the marks went from %v to %v", marksOf(before), marksOf(now))
		}
		if now.Annotations["upgraded"] != "" {
			return
		}
	}
	s.t.Error("the watch ended early")
}

func (s *story) remove() {
	s.apply(`
{apiVersion: v1, kind: Node, metadata: {name: silent}, spec: {taints: [{key: theirs, effect: NoSchedule}]}}
---
apiVersion: plinth.dev/v1alpha1
kind: NetworkBaseline
metadata: {name: deny}
spec: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: bank}}, policy: {podSelector: {}, policyTypes: [Ingress]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}}
---
apiVersion: plinth.dev/v1alpha1
kind: Propagation
metadata: {name: config}
spec: {resources: [{apiVersion: v1, kind: ConfigMap, namespace: default, name: shared}], clusterSelector: {}}`)
	s.run("kubectl", "wait", "configmap/shared", "--for=jsonpath={.metadata.finalizers[0]}", "--timeout=3m")
	s.awaitMark("silent", marks.Enforced+"=taints")
	s.awaitMark("silent", "plinth.dev/unverified:NoSchedule")
	stays := func() error {
		_, err := s.try("kubectl", "get", "--namespace=bank", "networkpolicy/plinth-deny", "enrollment/"+node)
		return err
	}
	s.eventually("the baseline's policy", stays)
	s.uninstall()

	s.must(stays())
	if s.awaitPod("sleeper", corev1.PodRunning).UID != s.addonPod {
		s.t.Error("the upgrade or the uninstall replaced the addon's pod")
	}
	for name, kept := range map[string][]string{node: {addon.Label("sleeper") + "=" + addon.Granted}, "silent": nil} {
		if left := marksOf(s.node(name)); !slices.Equal(left, kept) {
			s.t.Errorf("%s still has %v", name, left)
		}
	}
	s.expect(fmt.Sprint(s.node("silent").Spec.Taints), "theirs")
	kinds := "validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings," +
		"clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,secrets,configmaps,leases,jobs,deployments,daemonsets"
	for name := range strings.Lines(s.run("kubectl", "get", kinds, "--all-namespaces", "--selector=!"+apply.Label, "-o", "name")) {
		// The copies in member clusters stay, and plinth-hub has the identity that they are marked with.
		if strings.Contains(name, "/plinth") && name != "configmap/plinth-hub\n" {
			s.t.Errorf("this is left: %s", name)
		}
	}
	// A finalizer would hold these up.
	s.run("kubectl", "delete", "--timeout=1m", "addon/sleeper", "networkbaseline/deny", "propagation/config", "configmap/shared", "trustpolicy/workers", "node/silent")
	s.run("kubectl", "delete", "daemonset/sleeper", "--namespace=kube-system")
	s.expect(s.run("plinth", "cleanup", "--yes", "--delete", "enrollments"), "Unmarked 1 node,")
}

func (s *story) trial() {
	s.expect(s.helm("install", "trial: {enabled: true}"), "TRIAL")
	s.awaitMark(node, v1alpha1.SimulatedLabel+"=true")
	s.awaitVerdict(v1alpha1.Trusted)
	s.eventually("the trial to be recorded", func() error {
		_, err := s.try("plinth", "trial", node, "--boot", "cmdline-changed")
		return err
	})
	s.awaitVerdict(v1alpha1.Untrusted)
	explanation, _ := s.try("plinth", "explain", "node", node) // It exits with 1 for an Untrusted node.
	s.expect(explanation, "mitigations=off")
	s.uninstall()
	s.awaitGone(trial.Policy())
}
