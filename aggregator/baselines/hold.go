package baselines

import (
	"context"
	"fmt"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/baseline"
)

// hold tells the admission policy that holds new namespaces which are ready. Without that policy it
// writes nothing.
type hold struct {
	// since is when the policy was bound, or nil if it is not.
	since atomic.Pointer[metav1.Time]
}

// watch follows the policy's binding until ctx ends.
func (h *hold) watch(ctx context.Context, config *rest.Config, bound func()) error {
	api, err := admissionclient.NewForConfig(config)
	if err != nil {
		return err
	}
	saw := func(object any) {
		h.since.Store(&object.(*admissionv1.ValidatingAdmissionPolicyBinding).CreationTimestamp)
		bound()
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(api.RESTClient(), "validatingadmissionpolicybindings", "",
			fields.OneTermEqualSelector("metadata.name", baseline.HoldPolicy)),
		ObjectType: &admissionv1.ValidatingAdmissionPolicyBinding{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: saw, UpdateFunc: func(_, object any) { saw(object) }, DeleteFunc: func(any) { h.since.Store(nil) },
		},
	})
	informer.RunWithContext(ctx)
	return nil
}

// release lets pods into a held namespace that has all its baselines. One that is older than the policy
// is not new, and a fault in its baselines must not stop its workloads.
func (h *hold) release(ctx context.Context, c client.Client, namespace *corev1.Namespace, complete bool) error {
	since := h.since.Load()
	if since == nil || !complete && !namespace.CreationTimestamp.Before(since) {
		return nil
	}
	// The version keeps this from a namespace that has changed, and may want other baselines by now.
	patch := fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"annotations":{%q:%q}}}`, namespace.ResourceVersion, baseline.ReadyAnnotation, namespace.UID)
	err := c.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace.Name}}, client.RawPatch(types.MergePatchType, []byte(patch)))
	// That change brings another pass.
	if client.IgnoreNotFound(err) != nil && !loop.Outdated(err) {
		return fmt.Errorf("marking namespace %s as ready for pods: %w", namespace.Name, err)
	}
	return nil
}
