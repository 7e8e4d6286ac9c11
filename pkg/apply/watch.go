package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// failureMemory is how long a failed list answers for the next, so that an outage costs one request
// and not one for each target.
const failureMemory = 100 * time.Millisecond

// maxEvent is several times the largest object that an API server stores.
const maxEvent = 32 << 20

// ErrTooMuch says that a cluster has more of a kind than Options.MaxBytes allows.
var ErrTooMuch = errors.New("the cluster holds more of this kind than Plinth keeps in memory for one cluster")

// What counts against Options.MaxBytes besides JSON: for an object or a page, and for an entry of metadata.
const (
	baseWeight  = 1 << 10
	entryWeight = 128
)

// maxObject bounds, under Options.MaxBytes, what is decoded before it can be weighed.
const maxObject = 4 << 20

// watchKey has no version for a kind that is only pruned, and no namespace unless PerNamespace is set.
type watchKey struct {
	gvk       schema.GroupVersionKind
	namespace string
}

// watch keeps a store of one kind current. Unlike an informer it does not retry out of sight: when it
// breaks it tells its followers, and their next pass starts it again or reports why it cannot.
type watch struct {
	watchKey
	cluster *Cluster
	store   store
	life    context.Context
	stop    context.CancelFunc

	// The cluster's mutex guards these two.
	followers  map[Scope]func()
	ownerKinds map[string]bool

	// mu guards what follows, and is held while the watch starts.
	mu       sync.Mutex
	running  bool
	resource Resource
	failure  error
	failedAt time.Time
}

func newWatch(c *Cluster, key watchKey) *watch {
	w := &watch{watchKey: key, cluster: c, followers: map[Scope]func(){}, ownerKinds: map[string]bool{}}
	w.store.filtered = !c.options.WatchAll
	w.life, w.stop = context.WithCancel(c.life)
	return w
}

// start returns once the store is current and being kept so.
func (w *watch) start() (Resource, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running || time.Since(w.failedAt) < failureMemory {
		return w.resource, w.failure
	}
	if w.failure = w.run(); w.failure != nil {
		w.failedAt = time.Now()
	}
	if errors.Is(w.failure, ErrNotServed) || errors.Is(w.failure, ErrTooMuch) {
		w.store.clear()
	}
	return w.resource, w.failure
}

func (w *watch) run() error {
	resource, err := w.cluster.Resource(w.life, w.gvk)
	if err != nil {
		return err
	}
	objects, version, err := w.list(w.life, resource)
	if err != nil {
		return err
	}
	w.store.replace(objects, version)
	if err := w.checkSize(w.store.size()); err != nil {
		return err
	}
	stream, err := w.open(resource)
	if err != nil {
		return err
	}
	w.resource, w.running = resource, true
	go w.keep(resource, stream)
	return nil
}

func (w *watch) checkSize(size int) error {
	if limit := w.cluster.options.MaxBytes; limit > 0 && size > limit {
		return fmt.Errorf("%w, which is %d KiB", ErrTooMuch, limit>>10)
	}
	return nil
}

func (w *watch) request(resource Resource) *rest.Request {
	request := resource.at(w.cluster.client.Get(), w.namespace)
	if w.store.filtered {
		request.Param("labelSelector", Label+"="+w.cluster.options.Identity)
	}
	return request
}

// list is a consistent read: it has everything that an earlier leader wrote.
func (w *watch) list(ctx context.Context, resource Resource) (objects []*Live, version string, err error) {
	for next, size := "", 0; ; {
		data, err := send(ctx, w.request(resource).Param("limit", "1000").Param("continue", next))
		if err != nil {
			return nil, "", err
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(data, &page); err != nil {
			return nil, "", err
		}
		size += baseWeight + len(data) - len(page.Items)
		if err := w.checkSize(size); err != nil {
			return nil, "", err
		}
		// Each item is weighed before the next is decoded: a page of tiny ones takes many times its size.
		items := json.NewDecoder(bytes.NewReader(page.Items))
		for _, _ = items.Token(); items.More(); { // That is the bracket, unless there are no items.
			var item json.RawMessage
			if err := items.Decode(&item); err != nil {
				return nil, "", err
			}
			live, err := w.parse(resource, item)
			if err != nil {
				return nil, "", err
			}
			size += live.weight()
			if err := w.checkSize(size); err != nil {
				return nil, "", err
			}
			objects = append(objects, live)
		}
		if next = page.Metadata.Continue; next == "" {
			return objects, page.Metadata.ResourceVersion, nil
		}
	}
}

func (w *watch) parse(resource Resource, data []byte) (*Live, error) {
	if w.cluster.options.MaxBytes > 0 && len(data) > maxObject {
		return nil, fmt.Errorf("%w: one object is larger than %d MiB", ErrTooMuch, maxObject>>20)
	}
	return parseLive(w.cluster.options.Identity, resource.GroupVersion().WithKind(w.gvk.Kind), data)
}

func (w *watch) open(resource Resource) (io.ReadCloser, error) {
	return w.request(resource).Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", w.store.version()).Stream(w.life)
}

func (w *watch) keep(resource Resource, stream io.ReadCloser) {
	for {
		opened := time.Now()
		err := w.read(resource, stream)
		// A server that ends every watch at once must not be asked again at once.
		select {
		case <-w.life.Done():
		case <-time.After(time.Second - time.Since(opened)):
		}
		// The server ends each watch after a while. The next goes on where it stopped.
		if errors.Is(err, io.EOF) {
			stream, err = w.open(resource)
		}
		if err != nil {
			break
		}
	}
	w.mu.Lock()
	w.running = false
	w.mu.Unlock()
	w.cluster.mu.RLock()
	defer w.cluster.mu.RUnlock()
	for _, notify := range w.followers {
		notify()
	}
}

func (w *watch) read(resource Resource, stream io.ReadCloser) error {
	defer stream.Close()
	limited := &io.LimitedReader{R: stream}
	for decoder := json.NewDecoder(limited); ; {
		limited.N = maxEvent
		var event struct {
			Type   apiwatch.EventType `json:"type"`
			Object json.RawMessage    `json:"object"`
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		if event.Type == apiwatch.Error {
			return apierrors.NewResourceExpired("the watch must start from a new list")
		}
		live, err := w.parse(resource, event.Object)
		if err != nil {
			return err
		}
		w.tell(w.store.observe(event.Type, live))
		if err := w.checkSize(w.store.size()); err != nil {
			return err
		}
	}
}

// tell notifies the scopes that hold either version of a changed object. A scope over all the owners in
// a namespace also hears of others' objects there, one of which may be in its way.
func (w *watch) tell(before, after *Live) {
	w.cluster.mu.RLock()
	defer w.cluster.mu.RUnlock()
	notify := func(scope Scope) {
		if follower := w.followers[scope]; follower != nil {
			follower()
		}
	}
	for _, live := range []*Live{before, after} {
		if live == nil {
			continue
		}
		notify(Scope{Owner: live.Owner})
		for kind := range w.ownerKinds {
			notify(Scope{Owner: Owner{Kind: kind}, Namespace: live.Ref.Namespace})
		}
	}
}
