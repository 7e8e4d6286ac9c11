package apply

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Observer watches objects that are not Plinth's own, such as the sources of copies. Its Views share one
// watch for each kind and namespace.
type Observer struct {
	// cluster has an identity that no field manager can hold, so every change is told to the zero Scope.
	cluster *Cluster

	mu      sync.Mutex // guards the map and each watch's views
	watches map[watchKey]*observed
}

type observed struct {
	*watch
	views map[*View]bool
}

// Observer returns a new Observer of the cluster.
func (c *Cluster) Observer() *Observer {
	options := c.options
	options.Identity, options.WatchAll = "/", true
	return &Observer{cluster: &Cluster{options: options, client: c.client, life: c.life}, watches: map[watchKey]*observed{}}
}

// View is one reader's share of an Observer. It is safe for concurrent use.
type View struct {
	observer *Observer
	changed  func()

	// The observer's mutex guards these.
	resources map[schema.GroupVersionKind]Resource
	closed    bool
}

// View returns a view that calls changed, until Close, when a watch that it has used sees a change or
// breaks. changed must neither block nor use the Observer.
func (o *Observer) View(changed func()) *View {
	return &View{observer: o, changed: changed, resources: map[schema.GroupVersionKind]Resource{}}
}

// Resource is Cluster.Resource, and remembers the answer.
func (v *View) Resource(gvk schema.GroupVersionKind) (Resource, error) {
	o := v.observer
	o.mu.Lock()
	resource, known := v.resources[gvk]
	o.mu.Unlock()
	if known {
		return resource, nil
	}
	resource, err := o.cluster.Resource(o.cluster.life, gvk)
	if err == nil {
		o.mu.Lock()
		v.resources[gvk] = resource
		o.mu.Unlock()
	}
	return resource, err
}

// List returns, in no order, the objects of a kind in a namespace, or in all. It sends requests only if the
// watch is not running. Their Owner is not filled in.
func (v *View) List(gvk schema.GroupVersionKind, namespace string) ([]*Live, error) {
	w, err := v.start(gvk, namespace)
	if err != nil {
		return nil, err
	}
	var objects []*Live
	w.store.each(func(live *Live) { objects = append(objects, live) })
	return objects, nil
}

// Find returns one of the objects that List would, or nil.
func (v *View) Find(gvk schema.GroupVersionKind, namespace string, ref Ref) (*Live, error) {
	w, err := v.start(gvk, namespace)
	if err != nil {
		return nil, err
	}
	return w.store.get(ref).live, nil
}

// Patch is one write to an object.
type Patch struct {
	// Subresource may be empty.
	Subresource, Manager string
	Type                 types.PatchType
	Body                 []byte
}

// Patch changes an object, and returns it as stored. This Observer's watches show the answer at once.
func (v *View) Patch(ctx context.Context, live *Live, patch Patch) (*Live, error) {
	o, gvk := v.observer, live.Ref.WithVersion(live.version)
	resource, err := v.Resource(gvk)
	if err != nil {
		return nil, err
	}
	request := resource.at(o.cluster.client.Patch(patch.Type), live.Ref.Namespace).Name(live.Ref.Name)
	if patch.Subresource != "" {
		request.SubResource(patch.Subresource)
	}
	data, err := send(ctx, request.Param("fieldManager", patch.Manager).Body(patch.Body))
	if err != nil {
		return nil, err
	}
	after, err := parseLive(o.cluster.options.Identity, gvk, data)
	if err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for key, w := range o.watches {
		// The watch's own event for this write will be old news, so the views are told here.
		if key.gvk == gvk && w.store.get(live.Ref).live != nil {
			w.store.wrote(after, "")
			w.tellViews()
		}
	}
	return after, nil
}

// Close ends the watches that no other view uses.
func (v *View) Close() {
	o := v.observer
	o.mu.Lock()
	defer o.mu.Unlock()
	v.closed = true
	for key, w := range o.watches {
		if delete(w.views, v); len(w.views) == 0 {
			w.stop()
			delete(o.watches, key)
		}
	}
}

func (v *View) start(gvk schema.GroupVersionKind, namespace string) (*watch, error) {
	o, key := v.observer, watchKey{gvk, namespace}
	o.mu.Lock()
	if v.closed {
		o.mu.Unlock()
		return nil, errors.New("the view is closed")
	}
	w := o.watches[key]
	if w == nil {
		w = &observed{watch: newWatch(o.cluster, key), views: map[*View]bool{}}
		w.followers[Scope{}] = func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			w.tellViews()
		}
		o.watches[key] = w
	}
	w.views[v] = true
	o.mu.Unlock()
	_, err := w.start()
	return w.watch, err
}

func (w *observed) tellViews() {
	for view := range w.views {
		view.changed()
	}
}

// Size returns the length of the object as JSON.
func (l *Live) Size() int { return len(l.json) }

// CanList returns why the objects of a kind could not be found again, if they could not. A kind that is
// recorded in spite of that stays on the record.
func (c *Cluster) CanList(ctx context.Context, gvk schema.GroupVersionKind, namespace string) error {
	resource, err := c.Resource(ctx, gvk)
	if err != nil {
		return err
	}
	_, err = send(ctx, resource.at(c.client.Get(), namespace).Param("labelSelector", Label+"="+c.options.Identity).Param("limit", "1"))
	return err
}

// Sees reports whether the last pass over a scope could tell which objects of a kind are there.
func (c *Cluster) Sees(scope Scope, kind schema.GroupKind) bool {
	var watches []*watch
	c.mu.RLock()
	if state := c.scopes[scope]; state != nil {
		for w := range state.watches {
			if w.gvk.GroupKind() == kind {
				watches = append(watches, w)
			}
		}
	}
	c.mu.RUnlock()
	for _, w := range watches {
		if _, err := w.start(); err != nil && !errors.Is(err, ErrNotServed) {
			return false
		}
	}
	return true
}
