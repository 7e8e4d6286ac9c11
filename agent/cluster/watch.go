package cluster

import (
	"context"
	"maps"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
)

// WatchNode calls changed with each version of the agent's Node, cut down to its labels and taints, and
// with nil while there is none. Like the other watches it outlasts the API server, and returns when
// ctx ends.
func (c *Client) WatchNode(ctx context.Context, changed func(*corev1.Node)) {
	slim := func(node *corev1.Node) *corev1.Node {
		return &corev1.Node{ObjectMeta: slimMeta(&node.ObjectMeta), Spec: corev1.NodeSpec{Taints: node.Spec.Taints}}
	}
	watch(ctx, c, "nodes", metav1.NamespaceAll, named(c.node), &store[*corev1.Node]{slim: slim, changed: single(changed)})
}

// WatchConfigMap calls changed with each version of a ConfigMap, and with nil while there is none.
func (c *Client) WatchConfigMap(ctx context.Context, namespace, name string, changed func(*corev1.ConfigMap)) {
	slim := func(m *corev1.ConfigMap) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: slimMeta(&m.ObjectMeta), Data: m.Data}
	}
	watch(ctx, c, "configmaps", namespace, named(name), &store[*corev1.ConfigMap]{slim: slim, changed: single(changed)})
}

// Pods holds the pods of a node. Each has its names, labels, deletion time, phase, address, Ready
// condition, and the name, ID and present state of its containers.
type Pods = map[types.UID]*corev1.Pod

// WatchPods calls changed with all the pods on the agent's node, whenever one changes.
func (c *Client) WatchPods(ctx context.Context, changed func(Pods)) {
	here := fields.OneTermEqualSelector("spec.nodeName", c.node)
	watch(ctx, c, "pods", metav1.NamespaceAll, here, &store[*corev1.Pod]{slim: slimPod, changed: func(pods Pods) { changed(maps.Clone(pods)) }})
}

func named(name string) fields.Selector {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name)
}

func slimMeta(m *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: m.Name, Namespace: m.Namespace, UID: m.UID, ResourceVersion: m.ResourceVersion,
		Labels: m.Labels, DeletionTimestamp: m.DeletionTimestamp,
	}
}

// slimPod drops the spec, which is most of a pod and may hold secrets in its variables.
func slimPod(pod *corev1.Pod) *corev1.Pod {
	slim := &corev1.Pod{
		ObjectMeta: slimMeta(&pod.ObjectMeta),
		Status: corev1.PodStatus{
			Phase: pod.Status.Phase, PodIP: pod.Status.PodIP,
			InitContainerStatuses: slimContainers(pod.Status.InitContainerStatuses),
			ContainerStatuses:     slimContainers(pod.Status.ContainerStatuses),
		},
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			slim.Status.Conditions = []corev1.PodCondition{{Type: c.Type, Status: c.Status}}
		}
	}
	return slim
}

func slimContainers(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	slim := make([]corev1.ContainerStatus, len(statuses))
	for i, s := range statuses {
		slim[i] = corev1.ContainerStatus{Name: s.Name, ContainerID: s.ContainerID, State: s.State, Ready: s.Ready, RestartCount: s.RestartCount}
	}
	return slim
}

type object interface {
	runtime.Object
	GetUID() types.UID
}

// single adapts a callback to a watch that selects at most one object.
func single[T object](changed func(T)) func(map[types.UID]T) {
	return func(objects map[types.UID]T) {
		var only T
		for _, o := range objects {
			only = o
		}
		changed(only)
	}
}

func watch[T object](ctx context.Context, c *Client, resource, namespace string, selector fields.Selector, s *store[T]) {
	var kind T
	cache.NewReflectorWithOptions(cache.NewListWatchFromClient(c.rest, resource, namespace, selector), kind, s, cache.ReflectorOptions{
		Name: resource,
		// The default waits for up to a minute, in which a new aggregator's address would go unseen.
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 4 * time.Second, Steps: math.MaxInt},
	}).RunWithContext(ctx)
}

// store is a cache.TransformingStore that tells of each change at once. Only its reflector uses it.
type store[T object] struct {
	slim    func(T) T
	changed func(map[types.UID]T)
	objects map[types.UID]T
}

func (s *store[T]) put(o any) { s.objects[o.(T).GetUID()] = s.slim(o.(T)) }

func (s *store[T]) Add(o any) error {
	s.put(o)
	s.changed(s.objects)
	return nil
}

func (s *store[T]) Update(o any) error { return s.Add(o) }

func (s *store[T]) Delete(o any) error {
	delete(s.objects, o.(T).GetUID())
	s.changed(s.objects)
	return nil
}

// Replace comes before any other change.
func (s *store[T]) Replace(list []any, _ string) error {
	s.objects = make(map[types.UID]T, len(list))
	for _, o := range list {
		s.put(o)
	}
	s.changed(s.objects)
	return nil
}

func (s *store[T]) Resync() error { return nil }

// Transformer slims each object of a streamed list as it arrives, so that the list is never held whole.
func (s *store[T]) Transformer() cache.TransformFunc {
	return func(o any) (any, error) { return s.slim(o.(T)), nil }
}
