package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const (
	// requestTimeout allows for a chain of admission webhooks.
	requestTimeout = 35 * time.Second
	// maxWrites bounds the writes in flight to one cluster, in place of a rate limit.
	maxWrites = 32
)

// Options says how to use a cluster.
type Options struct {
	// Identity tells this Plinth's objects from those of others that write to the cluster: Local, which is
	// the default, or a label value of at most MaxIdentity characters that is stable and unique to a hub.
	Identity string
	// WatchAll watches every object of a kind rather than those with Label. It costs memory, and finds an
	// object whose label was stripped while nothing was watching.
	WatchAll bool
	// PerNamespace watches each namespace in use by itself, for an account with no cluster-wide rights.
	PerNamespace bool
	// MaxBytes, unless 0, bounds the memory of each watch, for a cluster that may invent objects without end.
	// Past it, passes fail with ErrTooMuch.
	MaxBytes int
}

// Cluster is a client of one cluster, with a watch on each kind in use. It is safe for concurrent use,
// but two passes over one Scope must not overlap.
type Cluster struct {
	options Options
	client  *rest.RESTClient
	// life ends the watches.
	life   context.Context
	writes chan struct{}

	// mu guards the maps, and each watch's followers.
	mu      sync.RWMutex
	watches map[watchKey]*watch
	scopes  map[Scope]*scopeState
}

// scopeState is what the passes over a Scope hand on. Only they use it, one at a time.
type scopeState struct {
	watches map[*watch]bool
	// recorded is the last record that this process made, which the caller's cache may not have yet.
	recorded    []v1alpha1.AppliedKind
	hasRecorded bool
}

// Connect sends no request. The cluster's watches end with ctx.
func Connect(ctx context.Context, config *rest.Config, options Options) (*Cluster, error) {
	options.Identity = cmp.Or(options.Identity, Local)
	if len(options.Identity) > MaxIdentity || len(validation.IsValidLabelValue(options.Identity)) > 0 {
		return nil, fmt.Errorf("the identity %q is not a label value of at most %d characters", options.Identity, MaxIdentity)
	}
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonator{next} })
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return &Cluster{
		options: options, client: client, life: ctx, writes: make(chan struct{}, maxWrites),
		watches: map[watchKey]*watch{}, scopes: map[Scope]*scopeState{},
	}, nil
}

// Forget stops following a scope, and ends the watches that nothing else needs. It writes nothing.
func (c *Cluster) Forget(scope Scope) {
	c.unfollow(scope, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.scopes, scope)
}

// Holdings returns the objects of a kind that a scope has, for a plan that depends on them.
func (c *Cluster) Holdings(scope Scope, kind schema.GroupVersionKind) (held []*Live, err error) {
	key := watchKey{gvk: kind}
	if c.options.PerNamespace {
		key.namespace = scope.Namespace
	}
	c.state(scope)
	w := c.follow(scope, key, func() {}) // The pass that follows the plan sees any change in between.
	if _, err := w.start(); err != nil {
		return nil, err
	}
	for _, e := range w.store.in(scope) {
		held = append(held, e.live)
	}
	return held, nil
}

// Objects returns, in no order, the objects of a kind that the watches have seen.
func (c *Cluster) Objects(kind schema.GroupKind) []*Live {
	c.mu.RLock()
	watches := slices.Collect(maps.Values(c.watches))
	c.mu.RUnlock()
	found := map[Ref]*Live{}
	for _, w := range watches {
		if w.gvk.GroupKind() == kind {
			w.store.each(func(live *Live) { found[live.Ref] = live })
		}
	}
	return slices.Collect(maps.Values(found))
}

func (c *Cluster) state(scope Scope) *scopeState {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scopes[scope] == nil {
		c.scopes[scope] = &scopeState{watches: map[*watch]bool{}}
	}
	return c.scopes[scope]
}

// follow returns the watch for key, which calls notify from now on when something in scope changes.
func (c *Cluster) follow(scope Scope, key watchKey, notify func()) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.watches[key]
	if w == nil {
		w = newWatch(c, key)
		c.watches[key] = w
	}
	w.followers[scope] = notify
	w.ownerKinds[scope.Owner.Kind] = true
	c.scopes[scope].watches[w] = true
	return w
}

// unfollow drops the scope from every watch but those to keep.
func (c *Cluster) unfollow(scope Scope, keep map[*watch]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.scopes[scope]
	if state == nil {
		return
	}
	for w := range state.watches {
		if keep[w] {
			continue
		}
		delete(state.watches, w)
		if delete(w.followers, scope); len(w.followers) == 0 {
			w.stop()
			delete(c.watches, w.watchKey)
		}
	}
}

type userKey struct{}

// impersonator sends a request as the user that its context names, if any.
type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(request *http.Request) (*http.Response, error) {
	if user, _ := request.Context().Value(userKey{}).(string); user != "" {
		request = request.Clone(request.Context())
		request.Header.Set(transport.ImpersonateUserHeader, user)
	}
	return i.next.RoundTrip(request)
}

// send returns the body of the answer.
func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}
