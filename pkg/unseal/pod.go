package unseal

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// PodNames returns the names of the pods that a StatefulSet should have, up to MaxVaultServers.
func PodNames(set *appsv1.StatefulSet) []string {
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	var names []string
	for i := range min(int(ptr.Deref(set.Spec.Replicas, 1)), v1alpha1.MaxVaultServers) {
		names = append(names, fmt.Sprintf("%s-%d", set.Name, first+i))
	}
	return names
}

// CheckPod says why a pod is not one of the StatefulSet's, on a node, or returns nil. It rests on the
// pod's spec, name and owner, none of which a kubelet can change. A kubelet can create only mirror pods.
func CheckPod(set *appsv1.StatefulSet, pod *corev1.Pod) error {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	switch {
	case mirror:
		return reason.Errorf(reason.PodRefused, "the pod is a mirror pod, which its node made")
	case owner == nil || owner.UID != set.UID || pod.Namespace != set.Namespace:
		return reason.Errorf(reason.PodRefused, "the pod is not controlled by the StatefulSet %s", set.Name)
	case err != nil || !selector.Matches(labels.Set(pod.Labels)) || !slices.Contains(PodNames(set), pod.Name):
		return reason.Errorf(reason.PodRefused, "the pod names the StatefulSet %s as its owner, and is not one that it would make", set.Name)
	case pod.DeletionTimestamp != nil:
		return reason.Errorf(reason.VaultStarting, "the pod is being deleted")
	case pod.Spec.NodeName == "":
		return reason.Errorf(reason.PodNotScheduled, "the pod is not on a node yet")
	}
	return nil
}

// Listener is where a pod's Vault listens.
type Listener struct {
	Container string
	Port      int32
}

// addressPattern is not url.Parse, since the host may be a reference such as $(POD_IP).
var addressPattern = regexp.MustCompile(`(?i)^(https?)://.*?(?::([0-9]{1,5}))?/?$`)

// Locate finds Vault in a pod.
func Locate(spec *v1alpha1.VaultUnsealSpec, pod *corev1.Pod, objects Objects) (Listener, error) {
	containers := pod.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool {
		return c.Name == spec.Container || spec.Container == "" && (c.Name == "vault" || c.Name == "openbao" || len(containers) == 1)
	})
	if i < 0 {
		return Listener{}, reason.Errorf(reason.PodRefused, "the pod has no container named %s: set container", cmp.Or(spec.Container, "vault or openbao"))
	}
	container := &containers[i]
	found := Listener{Container: container.Name, Port: spec.Port}
	if found.Port != 0 {
		return found, nil
	}
	variables := []string{"VAULT_ADDR", "BAO_ADDR"}
	if spec.AddressVariable != "" {
		variables = []string{spec.AddressVariable}
	} else if container.Name == "openbao" {
		slices.Reverse(variables)
	}
	for _, name := range variables {
		value, err := variable(container, name, objects)
		if err != nil {
			return Listener{}, err
		}
		match := addressPattern.FindStringSubmatch(strings.TrimSpace(value))
		if match == nil {
			continue
		}
		if strings.EqualFold(match[1], "http") && !spec.TLS.Disabled {
			return Listener{}, reason.Errorf(reason.PlainHTTP, "the pod's %s is plain HTTP: give Vault a certificate, or accept the risk with tls.disabled: true", name)
		}
		if port, err := strconv.ParseUint(match[2], 10, 16); err == nil {
			found.Port = int32(port)
		}
		break
	}
	for _, name := range []string{"https", "http", "api"} {
		if i := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == name }); i >= 0 {
			found.Port = cmp.Or(found.Port, container.Ports[i].ContainerPort)
		}
	}
	found.Port = cmp.Or(found.Port, 8200)
	return found, nil
}

// variable returns a container's environment variable. As in the kubelet, env wins over envFrom, and in
// each the last wins.
func variable(container *corev1.Container, name string, objects Objects) (string, error) {
	for _, v := range slices.Backward(container.Env) {
		switch from := v.ValueFrom; {
		case v.Name != name:
		case from != nil && from.ConfigMapKeyRef != nil:
			return optional(objects.ConfigMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
		case from != nil && from.SecretKeyRef != nil:
			return optional(objects.Secret, from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		default:
			return v.Value, nil
		}
	}
	for _, from := range slices.Backward(container.EnvFrom) {
		var value string
		var err error
		if key, ok := strings.CutPrefix(name, from.Prefix); ok && from.ConfigMapRef != nil {
			value, err = optional(objects.ConfigMap, from.ConfigMapRef.Name, key)
		} else if ok && from.SecretRef != nil {
			value, err = optional(objects.Secret, from.SecretRef.Name, key)
		}
		if value != "" || err != nil {
			return value, err
		}
	}
	return "", nil
}

func optional(read func(string) (Data, error), name, key string) (string, error) {
	data, err := read(name)
	if reason.Of(err) == reason.ObjectMissing {
		return "", nil
	}
	return string(data[key]), err
}
