package addon

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/apply"
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	admissionGroup = "admissionregistration.k8s.io"
)

// The kinds that get special handling.
var (
	DaemonSetKind     = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	deploymentKind    = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind   = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	jobKind           = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind           = schema.GroupKind{Kind: "Pod"}
	namespaceKind     = schema.GroupKind{Kind: "Namespace"}
	policyKind        = schema.GroupKind{Group: admissionGroup, Kind: "ValidatingAdmissionPolicy"}
	policyBindingKind = schema.GroupKind{Group: admissionGroup, Kind: "ValidatingAdmissionPolicyBinding"}
	crdKind           = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// WorkloadKinds are those that an addon's health is read from.
var WorkloadKinds = []schema.GroupKind{DaemonSetKind, deploymentKind, statefulSetKind, jobKind}

// podSpecs says where each kind that makes pods has their spec.
var podSpecs = map[schema.GroupKind][]string{
	DaemonSetKind:                       {"spec", "template", "spec"},
	deploymentKind:                      {"spec", "template", "spec"},
	statefulSetKind:                     {"spec", "template", "spec"},
	jobKind:                             {"spec", "template", "spec"},
	{Group: "apps", Kind: "ReplicaSet"}: {"spec", "template", "spec"},
	{Kind: "ReplicationController"}:     {"spec", "template", "spec"},
	{Group: "batch", Kind: "CronJob"}:   {"spec", "jobTemplate", "spec", "template", "spec"},
	podKind:                             {"spec"},
}

// Objects are applied in this order, and removed in the reverse.
const (
	stageDefinitions = iota
	stageAccounts
	stageSupport
	stageWorkloads
	// A webhook comes after its server and goes before it, or it would refuse everything in between.
	stageWebhooks
	// A custom resource may need the chart's webhook to be admitted, and its controller to be finalized.
	stageResources
)

func stage(kind schema.GroupKind) int {
	switch {
	case kind == namespaceKind || kind == crdKind:
		return stageDefinitions
	case kind == schema.GroupKind{Kind: "ServiceAccount"}, kind.Group == rbacGroup && (kind.Kind == "Role" || kind.Kind == "ClusterRole"):
		return stageAccounts
	case podSpecs[kind] != nil:
		return stageWorkloads
	}
	// A policy has no server to wait for, and may confine the pods' rights, so it lasts as long as those do.
	if kind == policyKind || kind == policyBindingKind {
		return stageSupport
	}
	switch kind.Group {
	case "", rbacGroup, "policy", "networking.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "node.k8s.io", "security.openshift.io":
		return stageSupport
	case admissionGroup, "apiregistration.k8s.io":
		return stageWebhooks
	}
	return stageResources
}

// stageOf puts a policy's binding that has parameters with the webhooks, since it may refuse everything while
// they are missing.
func stageOf(object *unstructured.Unstructured) int {
	kind := object.GroupVersionKind().GroupKind()
	if parameters, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "paramRef"); kind == policyBindingKind && parameters != nil {
		return stageWebhooks
	}
	return stage(kind)
}

// Supports reports whether an object must stay for as long as pods run.
func (r *Release) Supports(ref apply.Ref) bool {
	return stage(ref.GroupKind) < stageWorkloads && (ref.GroupKind != policyBindingKind || !r.lateBindings[ref.Name])
}

// holdsData reports whether deleting an object of this kind deletes what users made.
func holdsData(kind schema.GroupKind) bool {
	return stage(kind) == stageDefinitions || kind == schema.GroupKind{Kind: "PersistentVolumeClaim"} || kind == schema.GroupKind{Kind: "PersistentVolume"}
}
