package vaults

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/unseal"
)

var errLoading = errors.New("still loading")

// inputs watches exactly the objects that the last pass over one VaultUnseal asked for. So the aggregator
// holds no other Secret, and needs rights in no other namespace.
type inputs struct {
	life      context.Context
	close     context.CancelFunc
	live      kubernetes.Interface
	namespace string
	changed   func()

	watches map[selection]*watch
	loading bool
}

type selection struct{ resource, fields, labels string }

type watch struct {
	informer toolscache.SharedInformer
	stop     context.CancelFunc
	used     bool
	// denied is set when the API server forbids the watch, and cleared when it next allows it.
	denied atomic.Bool
}

func newInputs(ctx context.Context, live kubernetes.Interface, namespace string, changed func()) *inputs {
	in := &inputs{live: live, namespace: namespace, changed: changed, watches: map[selection]*watch{}}
	in.life, in.close = context.WithCancel(ctx)
	return in
}

// settle ends a pass, and reports whether it lacked anything. If not, the watches that it did not use end.
func (in *inputs) settle() (loading bool) {
	loading, in.loading = in.loading, false
	for key, w := range in.watches {
		if !w.used && !loading {
			w.stop()
			delete(in.watches, key)
		}
		w.used = false
	}
	return loading
}

func (in *inputs) store(client rest.Interface, kind runtime.Object, key selection) (toolscache.Store, error) {
	w := in.watches[key]
	if w == nil {
		w = in.start(client, kind, key)
		in.watches[key] = w
	}
	w.used = true
	if w.denied.Load() {
		return nil, reason.Errorf(reason.NamespaceNotGranted,
			"the aggregator may not read %s in %s: add that namespace to the chart's features.vault.namespaces", key.resource, in.namespace)
	}
	if !w.informer.HasSynced() {
		in.loading = true
		return nil, errLoading
	}
	return w.informer.GetStore(), nil
}

func (in *inputs) start(client rest.Interface, kind runtime.Object, key selection) *watch {
	w := &watch{}
	source := toolscache.NewFilteredListWatchFromClient(client, key.resource, in.namespace, func(options *metav1.ListOptions) {
		options.FieldSelector, options.LabelSelector = key.fields, key.labels
	})
	note := func(err error) {
		if denied := apierrors.IsForbidden(err); (denied || err == nil) && w.denied.Swap(denied) != denied {
			in.changed()
		}
	}
	source.ListWithContextFunc = noting(source.ListWithContextFunc, note)
	source.WatchFuncWithContext = noting(source.WatchFuncWithContext, note)
	w.informer = toolscache.NewSharedInformer(source, kind, 0)
	// These fail only on an informer that has started.
	_ = w.informer.SetTransform(cache.TransformStripManagedFields())
	_ = w.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
		if !apierrors.IsForbidden(err) { // the status says that
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}
	})
	_, _ = w.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { in.changed() }, UpdateFunc: func(_, _ any) { in.changed() }, DeleteFunc: func(any) { in.changed() },
	})
	var ctx context.Context
	ctx, w.stop = context.WithCancel(in.life)
	go w.informer.RunWithContext(ctx)
	go func() {
		select {
		case <-w.informer.HasSyncedChecker().Done():
			in.changed()
		case <-ctx.Done():
		}
	}()
	return w
}

func noting[T any](call func(context.Context, metav1.ListOptions) (T, error), note func(error)) func(context.Context, metav1.ListOptions) (T, error) {
	return func(ctx context.Context, options metav1.ListOptions) (T, error) {
		result, err := call(ctx, options)
		note(err)
		return result, err
	}
}

// named returns one object, which must not be changed.
func named[T any, P interface {
	*T
	runtime.Object
}](in *inputs, client rest.Interface, resource, kind, name string) (P, error) {
	store, err := in.store(client, P(new(T)), selection{resource: resource, fields: fields.OneTermEqualSelector("metadata.name", name).String()})
	if err != nil {
		return nil, err
	}
	for _, object := range store.List() {
		return object.(P), nil
	}
	return nil, unseal.Missing(kind, name)
}

func (in *inputs) Secret(name string) (unseal.Data, error) {
	secret, err := named[corev1.Secret](in, in.live.CoreV1().RESTClient(), "secrets", "Secret", name)
	if err != nil {
		return nil, err
	}
	return secret.Data, nil
}

func (in *inputs) ConfigMap(name string) (unseal.Data, error) {
	configMap, err := named[corev1.ConfigMap](in, in.live.CoreV1().RESTClient(), "configmaps", "ConfigMap", name)
	if err != nil {
		return nil, err
	}
	return unseal.ConfigMapData(configMap), nil
}

// statefulSet returns it, and by name the pods that its selector picks.
func (in *inputs) statefulSet(name string) (*appsv1.StatefulSet, map[string]*corev1.Pod, error) {
	set, err := named[appsv1.StatefulSet](in, in.live.AppsV1().RESTClient(), "statefulsets", "StatefulSet", name)
	if err != nil {
		return nil, nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil {
		return nil, nil, fmt.Errorf("the selector of the StatefulSet %s: %w", name, err)
	}
	store, err := in.store(in.live.CoreV1().RESTClient(), &corev1.Pod{}, selection{resource: "pods", labels: selector.String()})
	if err != nil {
		return nil, nil, err
	}
	pods := map[string]*corev1.Pod{}
	for _, object := range store.List() {
		pod := object.(*corev1.Pod)
		pods[pod.Name] = pod
	}
	return set, pods, nil
}
