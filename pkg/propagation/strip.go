package propagation

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// trackingDomains hold the labels and annotations by which a tool finds the objects that it may prune or
// upgrade. On a copy, they would make the same tool in the other cluster delete it.
var trackingDomains = []string{
	"kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io", "fluxcd.io", "meta.helm.sh", "helm.sh",
	"objectset.rio.cattle.io", "kapp.k14s.io", "applyset.kubernetes.io", "config.k8s.io", "configmanagement.gke.io", "configsync.gke.io",
	// Plinth's own marks hold only where they were made.
	"propagation.plinth.dev", "applied.plinth.dev",
}

// localKeys are more such marks, and what controllers note about an object in its own cluster.
var localKeys = []string{
	"app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
	"argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id",
	corev1.LastAppliedConfigAnnotation, corev1.LabelMetadataName,
	"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node",
	"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner",
}

// portable returns the labels or annotations that a copy keeps.
func portable(marks map[string]string, pulled bool) map[string]string {
	kept := map[string]string{}
	maps.Copy(kept, marks)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		domain, _, _ := strings.Cut(key, "/")
		// A member must not speak to the hub's Plinth, or register a cluster with the hub's Argo CD.
		return slices.Contains(trackingDomains, domain) || slices.Contains(localKeys, key) ||
			pulled && (strings.HasSuffix("."+domain, ".plinth.dev") || domain == "argocd.argoproj.io")
	})
	return kept
}

// allocated holds the fields that each cluster fills in for itself.
var allocated = map[schema.GroupKind][]path{
	{Kind: "Service"}:               {mustPath("spec.healthCheckNodePort"), mustPath("spec.ipFamilies")},
	{Kind: "ServiceAccount"}:        {mustPath("secrets")},
	{Kind: "PersistentVolumeClaim"}: {mustPath("spec.volumeName")},
	{Kind: "PersistentVolume"}:      {mustPath("spec.claimRef")},
	{Kind: "Pod"}:                   {mustPath("spec.nodeName"), mustPath("spec.priority")},
	namespaceKind:                   {mustPath("spec")},
}

var (
	clusterIPs = []path{mustPath("spec.clusterIP"), mustPath("spec.clusterIPs")}
	nodePorts  = mustPath("spec.ports[*].nodePort")
	jobUIDs    = []path{
		mustPath("spec.selector"),
		mustPath("metadata.labels.controller-uid"), mustPath("metadata.labels[batch.kubernetes.io/controller-uid]"),
		mustPath("spec.template.metadata.labels.controller-uid"), mustPath("spec.template.metadata.labels[batch.kubernetes.io/controller-uid]"),
	}
	aggregatedRules = mustPath("rules")
)

// localFields returns the fields of an object that its own cluster set, and that another must set for itself.
func localFields(source *Source, object map[string]any) []path {
	fields := slices.Clone(allocated[source.Ref.GroupKind])
	switch source.Ref.GroupKind {
	case schema.GroupKind{Kind: "Service"}:
		if ip, _, _ := unstructured.NestedString(object, "spec", "clusterIP"); ip != corev1.ClusterIPNone {
			fields = append(fields, clusterIPs...)
		}
		// An allocated port has no manager; one that somebody chose does.
		if !slices.ContainsFunc(source.Meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodePort"`))
		}) {
			fields = append(fields, nodePorts)
		}
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		if manual, _, _ := unstructured.NestedBool(object, "spec", "manualSelector"); !manual {
			fields = append(fields, jobUIDs...)
		}
	case schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}:
		if object["aggregationRule"] != nil {
			fields = append(fields, aggregatedRules)
		}
	}
	return fields
}
