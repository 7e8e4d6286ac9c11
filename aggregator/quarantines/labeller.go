package quarantines

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/quarantine"
)

const labelWorkers = 16

// labeller keeps the label on exactly the pods of the quarantined nodes, in any phase, since the phase is
// the kubelet's word. It watches only those pods and the labelled ones.
type labeller struct {
	// life ends the watches.
	life    context.Context
	api     kubernetes.Interface
	queue   workqueue.TypedRateLimitingInterface[podKey]
	changed func()
	// labelled holds the pods that have the label, on any node.
	labelled      cache.Store
	watchLabelled cache.Controller

	mu    sync.Mutex // guards nodes
	nodes map[string]nodePods
}

type podKey struct {
	node string
	cache.ObjectName
}

type nodePods struct {
	cache.Store
	stop context.CancelFunc
}

func newLabeller(life context.Context, api kubernetes.Interface, changed func()) *labeller {
	l := &labeller{
		life: life, api: api, changed: changed, nodes: map[string]nodePods{},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(loop.Backoff[podKey](), workqueue.TypedRateLimitingQueueConfig[podKey]{Name: "quarantine-labels"}),
	}
	l.labelled, l.watchLabelled = l.informer(func(options *metav1.ListOptions) { options.LabelSelector = quarantine.Label })
	return l
}

func (l *labeller) informer(selects func(*metav1.ListOptions)) (cache.Store, cache.Controller) {
	return cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewFilteredListWatchFromClient(l.api.CoreV1().RESTClient(), "pods", "", selects),
		ObjectType:    &corev1.Pod{},
		Transform:     func(pod any) (any, error) { return quarantine.Slim(pod.(*corev1.Pod)), nil },
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { l.enqueue(pod); l.changed() },
			UpdateFunc: func(_, pod any) { l.enqueue(pod) },
			DeleteFunc: func(any) { l.changed() },
		},
	})
}

func (l *labeller) enqueue(object any) {
	pod := object.(*corev1.Pod)
	l.queue.Add(podKey{pod.Spec.NodeName, cache.MetaObjectToName(pod)})
}

// set starts or ends a node's quarantine.
func (l *labeller) set(node string, quarantined bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if quarantined {
		ctx, stop := context.WithCancel(l.life)
		store, informer := l.informer(func(options *metav1.ListOptions) { options.FieldSelector = "spec.nodeName=" + node })
		l.nodes[node] = nodePods{store, stop}
		go informer.RunWithContext(ctx)
		return
	}
	l.nodes[node].stop()
	delete(l.nodes, node)
	for _, pod := range l.labelled.List() {
		l.enqueue(pod)
	}
}

// run works until ctx ends.
func (l *labeller) run(ctx context.Context) {
	context.AfterFunc(ctx, l.queue.ShutDown)
	var group sync.WaitGroup
	for range labelWorkers {
		group.Go(func() {
			for key, stopped := l.queue.Get(); !stopped; key, stopped = l.queue.Get() {
				if err := l.sync(ctx, key); err == nil || ctx.Err() != nil {
					l.queue.Forget(key)
				} else {
					if l.queue.NumRequeues(key) == 1 {
						log.FromContext(ctx).Error(err, "Retrying a quarantine label", "node", key.node)
					}
					l.queue.AddRateLimited(key)
				}
				l.queue.Done(key)
			}
		})
	}
	l.watchLabelled.RunWithContext(ctx)
	group.Wait()
}

func (l *labeller) sync(ctx context.Context, key podKey) error {
	l.mu.Lock()
	node, quarantined := l.nodes[key.node]
	l.mu.Unlock()
	store := l.labelled
	if quarantined {
		store = node.Store
	}
	object, exists, err := store.GetByKey(key.String())
	if !exists {
		return err
	}
	pod := object.(*corev1.Pod)
	wanted := quarantined && quarantine.Covers(pod)
	// A successor on another node has a key of its own.
	if pod.Spec.NodeName != key.node || wanted && pod.Labels[quarantine.Label] == "true" || !wanted && !quarantine.Labelled(pod) {
		return nil
	}
	return quarantine.Mark(ctx, l.api, pod, wanted)
}
