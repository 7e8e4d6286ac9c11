package preflight

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"plinth.dev/plinth/pkg/marks"
)

// coldStart checks that the cluster can come up when every node has just rebooted, and so is unverified.
func (t *target) coldStart(ctx context.Context) ([]Finding, error) {
	workloads, err := listWorkloads(ctx, t.Cluster)
	if err != nil {
		return nil, err
	}
	namespaces, err := t.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: marks.RequireTrusted + "=true"})
	if err != nil {
		return nil, err
	}
	guarded := map[string]bool{}
	for _, namespace := range namespaces.Items {
		// The chart's webhooks leave Plinth's own namespace out.
		guarded[namespace.Name] = namespace.Name != t.namespace
	}
	return judgeColdStart(workloads, guarded, t.taints), nil
}

func judgeColdStart(workloads []workload, guarded map[string]bool, keys marks.TaintKeys) []Finding {
	var untolerating, held, reckless []Finding
	for _, w := range workloads {
		name := fmt.Sprintf("%s %s/%s (%s)", w.kind, w.namespace, w.name, w.role)
		if !w.tolerates(keys.UnverifiedTaint()) {
			untolerating = append(untolerating, found(Fail,
				fmt.Sprintf("Add to the pod template's tolerations: {key: %s, operator: Exists, effect: NoSchedule}", keys.Unverified),
				"%s does not tolerate the unverified taint", name)...)
		}
		if guarded[w.namespace] {
			held = append(held, found(Fail, fmt.Sprintf("kubectl label namespace %s %s-", w.namespace, marks.RequireTrusted),
				"%s is in a namespace that requires trust, so it cannot start before the aggregator has", name)...)
		}
		if w.role == aggregatorRole && w.tolerates(keys.UntrustedTaint(corev1.TaintEffectNoSchedule)) {
			reckless = append(reckless, found(Fail, "Remove that toleration from the chart's values.",
				"%s tolerates the untrusted taint, so an Untrusted node could read its token", name)...)
		}
	}
	if findings := slices.Concat(untolerating, held, reckless); findings != nil {
		return findings
	}
	if len(workloads) == 0 {
		return found(Pass, "", "found no CNI, DNS, storage or GitOps workload; any that you run must tolerate %s", keys.Unverified)
	}
	return found(Pass, "", "every workload that a start needs tolerates %s (%d found)", keys.Unverified, len(workloads))
}

func (w workload) tolerates(taint corev1.Taint) bool {
	return slices.ContainsFunc(w.tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
}
