package preflight

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/pkg/marks"
)

func TestJudgeVersion(t *testing.T) {
	for version, want := range map[string]Level{"v1.31.9": Fail, "v1.32.0-eks-5ca49cb": Pass, "v1.34.3+k3s1": Pass, "v1.9.0": Fail} {
		if got, err := judgeVersion(version); err != nil || got[0].Level != want {
			t.Errorf("%s: got %+v, %v", version, got, err)
		}
	}
}

func TestRoleOf(t *testing.T) {
	for _, c := range []struct{ name, image, want string }{
		{"coredns", "", "DNS"},
		{"dns-default", "registry.example:5000/coredns/coredns:v1.12.0", "DNS"},
		{"kube-flannel-ds", "", "CNI"},
		{"aws-node", "", "CNI"},
		{"aws-node-termination-handler", "", ""},
		{"kube-proxy", "", "kube-proxy"},
		{"disks", "registry.example/csi-node-driver-registrar@sha256:00", "storage"},
		{"argocd-repo-server", "", "GitOps"},
		{"kustomize-controller", "", "GitOps"},
		{"plinth-aggregator", "", aggregatorRole},
		{"resource-controller", "registry.example/csi/shop:cni", ""},
		{"scsi-exporter", "", ""},
	} {
		if got := roleOf(c.name, &corev1.PodSpec{Containers: []corev1.Container{{Image: c.image}}}); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestJudgeColdStart(t *testing.T) {
	keys := marks.TaintKeys{Unverified: "example.com/new", Untrusted: "example.com/bad"}
	right := corev1.Toleration{Key: keys.Unverified, Operator: corev1.TolerationOpExists}
	everything := corev1.Toleration{Operator: corev1.TolerationOpExists}
	for _, c := range []struct {
		role, namespace string
		toleration      corev1.Toleration
		level           Level
		says            string
	}{
		{"DNS", "open", right, Pass, "1 found"},
		{"CNI", "open", everything, Pass, "1 found"},
		{"DNS", "open", corev1.Toleration{Key: marks.DefaultTaintKeys.Unverified}, Fail, "{key: example.com/new, operator: Exists, effect: NoSchedule}"},
		{"DNS", "open", corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute}, Fail, "does not tolerate"},
		{"DNS", "guarded", right, Fail, "kubectl label namespace guarded plinth.dev/require-trusted-"},
		{aggregatorRole, "open", everything, Fail, "tolerates the untrusted taint"},
	} {
		w := workload{namespace: c.namespace, role: c.role, tolerations: []corev1.Toleration{c.toleration}}
		got := judgeColdStart([]workload{w}, map[string]bool{"guarded": true}, keys)
		if len(got) != 1 || got[0].Level != c.level || !strings.Contains(got[0].Message+got[0].Fix, c.says) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
