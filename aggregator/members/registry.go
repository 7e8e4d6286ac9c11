// Package members keeps a connection to each MemberCluster, knows how far each is trusted, and writes
// its status. Every member has goroutines of its own, so that a slow one delays no other.
package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/member"
)

// User is what places copies on members.
type User interface {
	// MemberChanged is called when a member comes or goes, or its labels, link or trust change. It must not block.
	MemberChanged(name string)
	// Leftovers names the copies that a placement may still have.
	Leftovers(m *Member, placement v1alpha1.Placement) []string
}

// Registry holds the members.
type Registry struct {
	client client.Client
	events events.EventRecorder
	user   User
	hub    member.Hub

	mu      sync.RWMutex // guards the maps
	members map[string]*Member
	secrets map[string]*corev1.Secret
}

// NewRegistry returns a registry that is empty until Load.
func NewRegistry(c client.Client, recorder events.EventRecorder, user User) *Registry {
	return &Registry{client: c, events: recorder, user: user, members: map[string]*Member{}, secrets: map[string]*corev1.Secret{}}
}

// Load returns once the registry has every stored member, and follows them until ctx ends. Their
// kubeconfigs are in namespace.
func (r *Registry) Load(ctx context.Context, mgr manager.Manager, namespace string, hub member.Hub) error {
	r.hub = hub
	secrets, err := cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}}, DefaultTransform: cache.TransformStripManagedFields(),
		DefaultFieldSelector: fields.OneTermNotEqualSelector("type", "helm.sh/release.v1"),
	})
	if err != nil {
		return fmt.Errorf("watching the members' kubeconfigs: %w", err)
	}
	go secrets.Start(ctx) //nolint:errcheck // It fails only if it is started twice.
	if err := loop.Follow(ctx, secrets, r.onSecret); err != nil {
		return err
	}
	// A cache may start behind, and the record of what was placed must be the last leader's last.
	var latest v1alpha1.MemberClusterList
	if err := mgr.GetAPIReader().List(ctx, &latest); err != nil {
		return fmt.Errorf("listing MemberClusters: %w", err)
	}
	stored := map[types.UID]*v1alpha1.MemberCluster{}
	for i := range latest.Items {
		stored[latest.Items[i].UID] = &latest.Items[i]
	}
	return loop.Follow(ctx, mgr.GetCache(), func(object *v1alpha1.MemberCluster, deleted bool) {
		r.onMember(ctx, object, cmp.Or(stored[object.UID], object), deleted)
		delete(stored, object.UID)
	})
}

// Get returns a member, or nil.
func (r *Registry) Get(name string) *Member {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.members[name]
}

// All returns the members, by name.
func (r *Registry) All() []*Member {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.members), func(a, b *Member) int { return cmp.Compare(a.Name, b.Name) })
}

func (r *Registry) onMember(ctx context.Context, object, latest *v1alpha1.MemberCluster, deleted bool) {
	m := r.Get(object.Name)
	switch {
	case deleted && m != nil:
		r.mu.Lock()
		delete(r.members, m.Name)
		r.mu.Unlock()
		m.stop(errors.New("the MemberCluster was deleted"))
	case deleted:
	case m == nil:
		m = newMember(r, object, latest)
		life, stop := context.WithCancelCause(log.IntoContext(ctx, log.FromContext(ctx).WithValues("member", m.Name)))
		m.stop = stop
		r.mu.Lock()
		r.members[m.Name] = m
		r.mu.Unlock()
		go m.prober.Run(life, probeGap, m.probe)
		go m.reporter.Run(life, reportGap, m.report)
	default:
		before := m.object.Swap(object)
		m.status.Saw(object.ResourceVersion, &object.Status)
		m.reporter.Kick()
		// Deletion moves the generation too.
		if before.Generation == object.Generation && maps.Equal(before.Labels, object.Labels) && slices.Equal(before.Finalizers, object.Finalizers) {
			return
		}
		m.reconsider()
	}
	r.user.MemberChanged(object.Name)
}

func (r *Registry) onSecret(secret *corev1.Secret, deleted bool) {
	r.mu.Lock()
	if r.secrets[secret.Name] = secret; deleted {
		delete(r.secrets, secret.Name)
	}
	r.mu.Unlock()
	for _, m := range r.All() {
		if m.Object().Spec.Kubeconfig.Secret == secret.Name {
			m.reconsider()
		}
	}
}

func (r *Registry) kubeconfig(ref v1alpha1.KubeconfigRef) ([]byte, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	secret, key := r.secrets[ref.Secret], cmp.Or(ref.Key, v1alpha1.DefaultKubeconfigKey)
	if secret == nil {
		return nil, errors.New("there is no such Secret in Plinth's namespace")
	} else if len(secret.Data[key]) == 0 {
		return nil, fmt.Errorf("it has no key %q; its keys are %q", key, slices.Sorted(maps.Keys(secret.Data)))
	}
	return secret.Data[key], nil
}
