package addon

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const rbacGroup = "rbac.authorization.k8s.io"

// The kinds that get special handling.
var (
	DaemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind         = schema.GroupKind{Kind: "Pod"}
	namespaceKind   = schema.GroupKind{Kind: "Namespace"}
	crdKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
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
	switch kind.Group {
	case "", rbacGroup, "policy", "networking.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "node.k8s.io", "security.openshift.io":
		return stageSupport
	case "admissionregistration.k8s.io", "apiregistration.k8s.io":
		return stageWebhooks
	}
	return stageResources
}

// Supports reports whether pods may need an object of this kind for as long as they run.
func Supports(kind schema.GroupKind) bool { return stage(kind) < stageWorkloads }

// holdsData reports whether deleting an object of this kind deletes what users made.
func holdsData(kind schema.GroupKind) bool {
	return stage(kind) == stageDefinitions || kind == schema.GroupKind{Kind: "PersistentVolumeClaim"} || kind == schema.GroupKind{Kind: "PersistentVolume"}
}
