package addon

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// scheduling is the part of a pod's spec that is edited as typed fields. The whole would gain empty fields, and
// lose those of a newer Kubernetes.
type scheduling struct {
	v1alpha1.PodPlacement `json:",inline"`
	ImagePullSecrets      []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// place puts the pods of an object, if it makes any, where the Addon says, whatever the chart's values offer.
func (r *Release) place(object *unstructured.Unstructured, cleanup bool) error {
	kind, content := object.GroupVersionKind().GroupKind(), &r.Input.Content
	if podSpecs[kind] == nil {
		return nil
	}
	found, _, _ := unstructured.NestedFieldNoCopy(object.Object, podSpecs[kind]...)
	spec, ok := found.(map[string]any)
	if !ok {
		return errors.New("it has no " + strings.Join(podSpecs[kind], "."))
	}
	var s scheduling
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &s); err != nil {
		return fmt.Errorf("its nodeSelector, affinity, tolerations or imagePullSecrets are malformed: %w", err)
	}
	if kind == DaemonSetKind {
		s.replace(content.Placement.Workloads)
		// A node that has rebooted may need the addon before it can be verified. The label is what gates it.
		s.tolerate(r.Input.Taints.Unverified)
		if cleanup {
			s.tolerate(r.Input.Taints.Untrusted)
		}
		if r.Picker.Gated() {
			s.require(Label(r.Input.Name))
		}
	} else if s.replace(content.Placement.Infra); r.Picker.NeedsTrust() {
		s.require(marks.Attested)
	}
	for _, name := range content.Images.PullSecrets {
		if secret := (corev1.LocalObjectReference{Name: name}); !slices.Contains(s.ImagePullSecrets, secret) {
			s.ImagePullSecrets = append(s.ImagePullSecrets, secret)
		}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s)
	for _, name := range []string{"nodeSelector", "affinity", "tolerations", "imagePullSecrets"} {
		if spec[name] = fields[name]; fields[name] == nil {
			delete(spec, name)
		}
	}
	setImages(spec, &content.Images)
	return err
}

func (s *scheduling) replace(placement *v1alpha1.PodPlacement) {
	if placement != nil {
		s.PodPlacement = *placement.DeepCopy()
	}
}

func (s *scheduling) tolerate(key string) {
	s.Tolerations = append(s.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
}

// require adds a label to every term, since a node need meet only one of them.
func (s *scheduling) require(label string) {
	if s.Affinity == nil {
		s.Affinity = &corev1.Affinity{}
	}
	if s.Affinity.NodeAffinity == nil {
		s.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	required := &s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	exists := corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpExists}
	if *required == nil {
		*required = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{exists}}}}
		return
	}
	for i, term := range (*required).NodeSelectorTerms {
		// An empty term matches no node, and must not start to.
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			(*required).NodeSelectorTerms[i].MatchExpressions = append(term.MatchExpressions, exists)
		}
	}
}

func setImages(spec map[string]any, images *v1alpha1.AddonImages) {
	for _, field := range []string{"initContainers", "containers"} {
		containers, _ := spec[field].([]any)
		for _, container := range containers {
			container, _ := container.(map[string]any)
			image, ok := container["image"].(string)
			if ok && images.Mirror != "" {
				container["image"] = mirrored(image, images.Mirror)
			}
			if ok && images.PullPolicy != "" {
				container["imagePullPolicy"] = string(images.PullPolicy)
			}
		}
	}
}

// mirrored reads an image as container runtimes do: a first part with no dot or port is not a registry.
func mirrored(image, mirror string) string {
	if strings.HasPrefix(image, mirror+"/") {
		return image
	}
	registry, path, found := strings.Cut(image, "/")
	if !found || !strings.ContainsAny(registry, ".:") && registry != "localhost" {
		registry, path = "docker.io", image
	}
	if registry == "docker.io" && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return mirror + "/" + path
}
