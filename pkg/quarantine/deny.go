package quarantine

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// DenyName names the cluster-wide policy that denies traffic with quarantined pods.
const DenyName = "plinth-quarantine"

const (
	denyGroup   = "policy.networking.k8s.io"
	clusterKind = "ClusterNetworkPolicy"
	adminTier   = "Admin"
)

// DenyKinds are the kinds that can deny. Their APIs are add-ons with several versions in use, which agree
// on the few fields used here, so they are handled untyped.
var DenyKinds = []schema.GroupKind{{Group: denyGroup, Kind: clusterKind}, {Group: denyGroup, Kind: "AdminNetworkPolicy"}}

// Deny returns that policy, as one of the DenyKinds. It comes first, and no NetworkPolicy overrides it.
//
// It leaves Plinth's namespace alone. A plugin turns the label into the addresses that the quarantined
// kubelet reports, so by claiming those of other nodes or of the API server it could stop all attestation.
func Deny(kind schema.GroupVersionKind, plinthNamespace string) *unstructured.Unstructured {
	rule := func(direction string) []any {
		return []any{map[string]any{"name": "quarantine", "action": "Deny", direction: []any{map[string]any{"pods": map[string]any{
			"namespaceSelector": map[string]any{},
			"podSelector":       map[string]any{"matchExpressions": []any{map[string]any{"key": Label, "operator": "Exists"}}},
		}}}}}
	}
	spec := map[string]any{
		"priority": int64(0), "ingress": rule("from"), "egress": rule("to"),
		"subject": map[string]any{"namespaces": map[string]any{"matchExpressions": []any{
			map[string]any{"key": corev1.LabelMetadataName, "operator": "NotIn", "values": []any{plinthNamespace}},
		}}},
	}
	if kind.Kind == clusterKind {
		spec["tier"] = adminTier
	}
	policy := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	policy.SetGroupVersionKind(kind)
	policy.SetName(DenyName)
	return policy
}

// isDeny goes by what a policy does, whoever made it.
func isDeny(policy *unstructured.Unstructured, plinthNamespace string) bool {
	return policy.GetDeletionTimestamp() == nil && reflect.DeepEqual(policy.Object["spec"], Deny(policy.GroupVersionKind(), plinthNamespace).Object["spec"])
}

// rivals reports whether a policy may be consulted before the deny and let traffic in. The order of
// policies with one priority is the network plugin's to choose.
func rivals(policy *unstructured.Unstructured) bool {
	spec, _ := policy.Object["spec"].(map[string]any)
	if spec["priority"] != int64(0) || policy.GetKind() == clusterKind && spec["tier"] != adminTier {
		return false
	}
	rules, _ := spec["ingress"].([]any)
	for _, rule := range rules {
		if rule, _ := rule.(map[string]any); rule["action"] != "Deny" {
			return true
		}
	}
	return false
}
