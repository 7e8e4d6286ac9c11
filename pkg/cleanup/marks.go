package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/baseline"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/override"
	"plinth.dev/plinth/pkg/quarantine"
)

func isPlinths(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	return strings.HasSuffix("."+domain, "."+marks.Domain) || strings.HasPrefix(label, marks.PlatformPrefix)
}

func (r *run) unmarkNodes(ctx context.Context) (changed bool, err error) {
	if r.KeptLabels, err = r.labelsOfAddons(ctx); err != nil {
		return false, err
	}
	outcomes, err := override.ChangeAll(ctx, r.cluster, marks.Change{
		DropLabel: func(key string) bool { return isPlinths(key) && !slices.Contains(r.KeptLabels, key) },
		DropTaint: func(taint corev1.Taint) bool { return slices.Contains(r.TaintKeys, taint.Key) },
	})
	for _, node := range outcomes {
		if node.Changed {
			r.Nodes++
			changed = true
		} else if node.Error != "" && err == nil {
			err = fmt.Errorf("unmarking Node %s: %s", node.Name, node.Error)
		}
	}
	return changed, err
}

// labelsOfAddons returns Plinth's labels that an applied DaemonSet requires. Its controller deletes the
// pods of a node that loses one. A verdict's labels go all the same, since nothing would keep them true.
func (r *run) labelsOfAddons(ctx context.Context) ([]string, error) {
	sets, err := r.cluster.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{LabelSelector: apply.Label})
	if err != nil {
		return nil, fmt.Errorf("listing the addons' DaemonSets: %w", err)
	}
	var keys []string
	for _, set := range sets.Items {
		pod := set.Spec.Template.Spec
		keys = slices.AppendSeq(keys, maps.Keys(pod.NodeSelector))
		if a := pod.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
				for _, requirement := range term.MatchExpressions {
					keys = append(keys, requirement.Key)
				}
			}
		}
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !isPlinths(key) || marks.IsVerdictLabel(key) })
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (r *run) unmarkPods(ctx context.Context) (bool, error) {
	lifted, err := quarantine.Lift(ctx, r.cluster, func(string) bool { return true })
	r.Pods += lifted
	return lifted > 0, err
}

func (r *run) unmarkNamespaces(ctx context.Context) (bool, error) {
	resource := corev1.SchemeGroupVersion.WithResource("namespaces")
	all, err := r.list(ctx, resource, "", "")
	if err != nil {
		return false, err
	}
	marked := slices.DeleteFunc(all, func(o *metav1.PartialObjectMetadata) bool {
		return !metav1.HasAnnotation(o.ObjectMeta, baseline.ReadyAnnotation)
	})
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, baseline.ReadyAnnotation)
	return each(marked, &r.Namespaces, func(namespace *metav1.PartialObjectMetadata) error {
		_, err := r.objects.Resource(resource).Patch(ctx, namespace.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

func (r *run) dropFinalizers(ctx context.Context) (changed bool, err error) {
	// A Propagation that is being deleted goes with its finalizer, and its record of the sources with it.
	if err := r.releaseSources(ctx); err != nil {
		return false, err
	}
	for _, name := range appliers {
		resource := v1alpha1.GroupVersion.WithResource(name)
		all, listErr := r.list(ctx, resource, "", "")
		held := slices.DeleteFunc(all, func(o *metav1.PartialObjectMetadata) bool { return !slices.Contains(o.Finalizers, v1alpha1.Finalizer) })
		some, patchErr := each(held, &r.Finalizers, func(owner *metav1.PartialObjectMetadata) error {
			patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[1]d"}]`,
				slices.Index(owner.Finalizers, v1alpha1.Finalizer), v1alpha1.Finalizer)
			if _, err := r.objects.Resource(resource).Patch(ctx, owner.Name, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
				return fmt.Errorf("taking the finalizer off %s %s: %w", name, owner.Name, err)
			}
			return nil
		})
		changed, err = changed || some, errors.Join(err, listErr, patchErr)
	}
	return changed, err
}
