package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/verdict"
)

// world stands in for time, storage, watches and the work queue, so that a test chooses the order of
// everything. It has only optimistic locking: admission and RBAC are tested on a real API server.
type world struct {
	client.Client
	now      time.Time
	settings settings.Settings
	policies []*verdict.Policy

	version int
	// stored is by kind, then name.
	stored map[string]map[string]client.Object
	// contested has someone else write each Node just before the fleet does.
	contested bool
	// written hears of each change that the fleet stores.
	written func(before, after client.Object)

	fleet *Fleet
	// lagging holds each kind's watch events that the fleet has yet to see.
	lagging map[string][]func()
	due     map[task]time.Time
}

func kindOf(object client.Object) string { return fmt.Sprintf("%T", object) }

func (w *world) find(like client.Object, name string) client.Object {
	return w.stored[kindOf(like)][name]
}

func (w *world) deliver(object client.Object, deleted bool) {
	switch object := object.DeepCopyObject().(type) {
	case *corev1.Node:
		w.fleet.onNode(SlimNode(object), deleted)
	case *v1alpha1.NodeReport:
		w.fleet.onReport(object, deleted)
	case *v1alpha1.Enrollment:
		w.fleet.onEnrollment(object, deleted)
	case *v1alpha1.Revocation:
		w.fleet.onRevocation(object, deleted)
	}
}

// put stores object, or deletes it, as someone other than the fleet.
func (w *world) put(object client.Object, deleted bool) {
	kind := kindOf(object)
	w.version++
	object.SetResourceVersion(strconv.Itoa(w.version))
	if object.GetUID() == "" {
		object.SetUID(types.UID(object.GetResourceVersion()))
	}
	copied := object.DeepCopyObject().(client.Object)
	if w.stored[kind] == nil {
		w.stored[kind] = map[string]client.Object{}
	}
	if w.stored[kind][object.GetName()] = copied; deleted {
		delete(w.stored[kind], object.GetName())
	}
	w.lagging[kind] = append(w.lagging[kind], func() { w.deliver(copied, deleted) })
}

func byKeyAndEffect(a, b corev1.Taint) int { return cmp.Compare(a.ToString(), b.ToString()) }
func sameTaint(a, b corev1.Taint) bool     { return a.MatchTaint(&b) }

func (w *world) write(object client.Object) error {
	before := w.find(object, object.GetName())
	if before == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, object.GetName())
	} else if node, ok := object.(*corev1.Node); ok && len(slices.CompactFunc(slices.SortedFunc(slices.Values(node.Spec.Taints), byKeyAndEffect), sameTaint)) != len(node.Spec.Taints) {
		return apierrors.NewInvalid(schema.GroupKind{}, object.GetName(), nil)
	} else if before.GetResourceVersion() != object.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{}, object.GetName(), nil)
	}
	w.put(object, false)
	w.written(before, object)
	return nil
}

func (w *world) Create(_ context.Context, object client.Object, _ ...client.CreateOption) error {
	if w.find(object, object.GetName()) != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, object.GetName())
	}
	w.put(object, false)
	w.written(nil, object)
	return nil
}

func (w *world) Delete(_ context.Context, object client.Object, _ ...client.DeleteOption) error {
	if before := w.find(object, object.GetName()); before != nil {
		w.put(before, true)
		w.written(before, nil)
	}
	return nil
}

func (w *world) Patch(_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	data, err := patch.Data(object)
	if err != nil {
		return err
	}
	if before := w.find(object, object.GetName()); before != nil {
		if w.contested {
			w.put(before, false)
			before = w.find(object, object.GetName())
		}
		original, err := json.Marshal(before)
		if err != nil {
			return err
		}
		if patch.Type() == types.MergePatchType {
			data, err = jsonpatch.MergePatch(original, data)
		} else if operations, _ := jsonpatch.DecodePatch(data); operations != nil {
			data, err = operations.Apply(original)
		}
		if err != nil {
			return err
		}
	}
	if err := json.Unmarshal(data, object); err != nil {
		return err
	}
	return w.write(object)
}

func (w *world) Status() client.SubResourceWriter { return statusWriter{world: w} }

type statusWriter struct {
	client.SubResourceWriter
	world *world
}

func (s statusWriter) Update(_ context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.world.write(object)
}

// queue runs the task that the test picks.
type queue struct {
	priorityqueue.PriorityQueue[task]
	world    *world
	next     task
	failures map[task]int
}

func (q *queue) Get() (task, bool)      { return q.next, false }
func (q *queue) Done(task)              {}
func (q *queue) Forget(t task)          { delete(q.failures, t) }
func (q *queue) NumRequeues(t task) int { return q.failures[t] }

func (q *queue) AddWithOpts(options priorityqueue.AddOpts, tasks ...task) {
	for _, t := range tasks {
		if options.RateLimited {
			q.failures[t]++
		}
		at := q.world.now.Add(options.After)
		if known, ok := q.world.due[t]; !ok || at.Before(known) {
			q.world.due[t] = at
		}
	}
}

// ready returns the tasks that are due, in a fixed order.
func (w *world) ready() (tasks []task) {
	for t, at := range w.due {
		if !at.After(w.now) {
			tasks = append(tasks, t)
		}
	}
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Or(cmp.Compare(b.step, a.step), cmp.Compare(a.node, b.node)) })
	return tasks
}

func (w *world) run(t task) {
	delete(w.due, t)
	w.fleet.queue.(*queue).next = t
	w.fleet.work(context.Background())
}

// behind returns the kinds whose watch lags, in a fixed order.
func (w *world) behind() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.lagging)), func(kind string) bool { return len(w.lagging[kind]) == 0 })
}

func (w *world) catchUp(kind string) {
	event := w.lagging[kind][0]
	w.lagging[kind] = w.lagging[kind][1:]
	event()
}

// settle delivers every event and runs every task that is due, and reports whether that came to an end.
func (w *world) settle() bool {
	for range 10_000 {
		if kinds := w.behind(); len(kinds) > 0 {
			w.catchUp(kinds[0])
		} else if tasks := w.ready(); len(tasks) > 0 {
			w.run(tasks[0])
		} else {
			return true
		}
	}
	return false
}

type fixed[T any] func() T

func (f fixed[T]) Get() T                { return f() }
func (fixed[T]) Loaded() <-chan struct{} { return nil }
func (fixed[T]) Refresh()                {}

// elect replaces the fleet with one that knows only what is stored.
func (w *world) elect() {
	w.settings.Timing.Epoch = w.now
	w.lagging, w.due = map[string][]func(){}, map[task]time.Time{}
	w.fleet = &Fleet{
		client: w, events: &events.FakeRecorder{}, log: logr.Discard(), taints: marks.DefaultTaintKeys,
		settings: fixed[*settings.Settings](func() *settings.Settings { return &w.settings }),
		policies: fixed[[]*verdict.Policy](func() []*verdict.Policy { return w.policies }),
		now:      func() time.Time { return w.now },
		queue:    &queue{world: w, failures: map[task]int{}}, loaded: make(chan struct{}), nodes: map[string]*node{},
	}
	w.fleet.watchers.Store(new([]func(string)))
	for _, kind := range slices.Sorted(maps.Keys(w.stored)) {
		for _, name := range slices.Sorted(maps.Keys(w.stored[kind])) {
			w.deliver(w.stored[kind][name], false)
		}
	}
	w.fleet.restore()
	close(w.fleet.loaded)
}
