package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// player plays the pods of one node for the length of one boot.
type player struct {
	*Kubelet
	bootID string
	pods   cache.Store
	pool   addressPool
}

func (k *Kubelet) playPods(ctx context.Context, bootID string) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, time.Second))
	context.AfterFunc(ctx, queue.ShutDown)
	enqueue := func(pod any) { queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String()) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.Client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
			fields.OneTermEqualSelector("spec.nodeName", k.Name)),
		ObjectType: &corev1.Pod{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }},
	})
	go informer.RunWithContext(ctx)
	// No address can be dealt out until those in use are known.
	select {
	case <-informer.HasSyncedChecker().Done():
	case <-ctx.Done():
	}

	p := &player{Kubelet: k, bootID: bootID, pods: store, pool: addressPool{prefix: k.podCIDR}}
	defer k.Director.subscribe(p, func() {
		for _, key := range store.ListKeys() {
			queue.Add(key)
		}
	})()
	for {
		key, done := queue.Get()
		if done || ctx.Err() != nil {
			return
		}
		// A conflict or a missing pod means that a newer version is on its way through the watch.
		if err := p.play(ctx, key); err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) || ctx.Err() != nil {
			queue.Forget(key)
		} else {
			k.Errors(fmt.Errorf("pod %s on %s: %w", key, k.Name, err))
			queue.AddRateLimited(key)
		}
		queue.Done(key)
	}
}

func (p *player) play(ctx context.Context, key string) error {
	item, exists, err := p.pods.GetByKey(key)
	if !exists {
		return err
	}
	pod := item.(*corev1.Pod)
	pods := p.Client.CoreV1().Pods(pod.Namespace)
	play := p.Director.direct(pod)
	if !slices.Contains(states, play.State) {
		return fmt.Errorf("the state %q is none of %q", play.State, states)
	}
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if pod.DeletionTimestamp != nil && !play.Linger {
		if ended || len(pod.Finalizers) == 0 {
			return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
			})
		}
		// The Job controller keeps its finalizer until the pod has ended.
		play.State = Failed
	}
	if ended {
		return nil
	}
	if play.IP == "" {
		play.IP = p.addressOf(pod)
	}
	next := pod.DeepCopy()
	setStatus(next, play, p.address.String(), p.bootID)
	if equality.Semantic.DeepEqual(next.Status, pod.Status) {
		return nil
	}
	_, err = pods.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

func (p *player) addressOf(pod *corev1.Pod) string {
	if pod.Spec.HostNetwork {
		return p.address.String()
	}
	if pod.Status.PodIP != "" {
		return pod.Status.PodIP
	}
	taken := map[string]bool{}
	for _, other := range p.pods.List() {
		taken[other.(*corev1.Pod).Status.PodIP] = true
	}
	return p.pool.next(taken)
}
