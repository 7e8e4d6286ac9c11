package testbed

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/process"
)

// Key parses NAME or NAMESPACE/NAME.
func Key(key string) client.ObjectKey {
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		return client.ObjectKey{Namespace: namespace, Name: name}
	}
	return client.ObjectKey{Name: key}
}

// AwaitPod waits until a pod, NAMESPACE/NAME, is in a phase, and returns it.
func (bed *Testbed) AwaitPod(ctx context.Context, key string, phase corev1.PodPhase) (pod *corev1.Pod, err error) {
	err = process.Poll(ctx, fmt.Sprintf("pod %s to be %s", key, phase), func(ctx context.Context) error {
		pod = &corev1.Pod{}
		err := bed.Client.Get(ctx, Key(key), pod)
		if err == nil && pod.Status.Phase != phase {
			err = fmt.Errorf("it is %s on node %q: %v", pod.Status.Phase, pod.Spec.NodeName, pod.Status.Conditions)
		}
		return err
	})
	return pod, err
}

// CreateNamespace returns once pods can be made in the namespace, which takes its default ServiceAccount.
func (bed *Testbed) CreateNamespace(ctx context.Context, name string, labels map[string]string) error {
	namespace := &corev1.Namespace{}
	namespace.Name, namespace.Labels = name, labels
	if err := bed.Client.Create(ctx, namespace); err != nil || bed.options.NoControllers {
		return err
	}
	return process.Poll(ctx, "the default ServiceAccount of "+name, func(ctx context.Context) error {
		return bed.Client.Get(ctx, client.ObjectKey{Namespace: name, Name: "default"}, &corev1.ServiceAccount{})
	})
}
