package members

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

const (
	// probeInterval is how often an aggregator renews its Lease. A new link looks more often, since it
	// trusts nothing until it has seen one renewal.
	probeInterval = 2 * time.Second
	eagerInterval = 250 * time.Millisecond
	// The gaps bound what a member that keeps changing its story costs the hub.
	probeGap  = 100 * time.Millisecond
	reportGap = 100 * time.Millisecond
)

// Why a member is not Ready.
const (
	reasonKubeconfig   = "KubeconfigRefused"
	reasonUnauthorized = "Unauthorized"
	reasonUnreachable  = "Unreachable"
)

// ErrConnecting means that the first attempt to reach a member is under way.
var ErrConnecting = errors.New("connecting")

// Member is one MemberCluster.
type Member struct {
	Name string
	// Identity is the one under which its copies are written.
	Identity string

	registry         *Registry
	object           atomic.Pointer[v1alpha1.MemberCluster]
	status           *loop.Status[*v1alpha1.MemberClusterStatus]
	prober, reporter *loop.Worker
	stop             context.CancelCauseFunc

	mu sync.Mutex // guards the rest
	// link is the one in use or being tried.
	link *Link
	seen sighting
}

// sighting is the outcome of the last probe.
type sighting struct {
	// link is nil unless it succeeded; otherwise reason and fault say why not.
	link          *Link
	reason, fault string
	kubeconfig    []byte
	version       string
	trust         v1alpha1.MemberTrust
	// generation is the MemberCluster's, and 0 before the first probe.
	generation int64
}

func newMember(r *Registry, object, latest *v1alpha1.MemberCluster) *Member {
	m := &Member{
		Name: object.Name, Identity: r.hub.Identity(object.Name), registry: r,
		status: loop.NewStatus(r.client, latest, &latest.Status), prober: loop.NewWorker(), reporter: loop.NewWorker(),
	}
	m.object.Store(object)
	return m
}

// Object returns the MemberCluster, which must not be changed. Its status may be out of date.
func (m *Member) Object() *v1alpha1.MemberCluster { return m.object.Load() }

// Link returns the way to the member, or why there is none.
func (m *Member) Link() (*Link, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.seen.fault != "":
		return nil, errors.New(m.seen.fault)
	case m.seen.link == nil || m.seen.link.life.Err() != nil:
		return nil, ErrConnecting
	}
	return m.seen.link, nil
}

// reconsider ends the link at once if it is no longer the one that the spec and the Secret ask for.
func (m *Member) reconsider() {
	m.mu.Lock()
	defer m.mu.Unlock()
	spec := m.Object().Spec
	kubeconfig, _ := m.registry.kubeconfig(spec.Kubeconfig) // The probe says what is wrong.
	if m.link != nil && (!bytes.Equal(m.link.kubeconfig, kubeconfig) || !slices.Equal(m.link.Namespaces, spec.Namespaces)) {
		m.link.end(errors.New("the kubeconfig has changed"))
	}
	m.prober.Kick()
}

func (m *Member) connect(ctx context.Context) (*Link, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.link != nil && m.link.life.Err() == nil {
		return m.link, nil
	}
	spec := m.Object().Spec
	kubeconfig, err := m.registry.kubeconfig(spec.Kubeconfig)
	if err == nil {
		m.link, err = newLink(ctx, kubeconfig, m.Identity, spec.Namespaces)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig in Secret %s is refused: %w", spec.Kubeconfig.Secret, err)
	}
	return m.link, nil
}

func (m *Member) probe(ctx context.Context) (time.Duration, error) {
	seen, again := sighting{generation: m.Object().Generation}, probeInterval
	link, err := m.connect(ctx)
	if err != nil {
		seen.reason, seen.fault = reasonKubeconfig, err.Error()
		m.publish(ctx, seen)
		return 0, nil //nolint:nilerr // Only an edit can mend it, and that brings the next probe.
	}
	seen.kubeconfig = link.kubeconfig
	switch err := link.look(m.prober.Kick); {
	case link.life.Err() != nil:
		return eagerInterval, nil //nolint:nilerr // The link was ended on purpose, and the next probe makes another.
	case err == nil:
		seen.link, seen.version, seen.trust = link, link.version, link.Trust()
		if seen.trust.Nodes == nil && time.Since(link.began) < 2*probeInterval {
			again = eagerInterval
		}
	case apierrors.IsUnauthorized(err):
		seen.reason, seen.fault = reasonUnauthorized, "the member refuses the kubeconfig's credentials; run `plinth cluster join` again"
	default:
		seen.reason, seen.fault = reasonUnreachable, "the member is unreachable: "+text.Line(err.Error(), 300)
	}
	if seen.link == nil {
		// This frees every pass that hangs on the member.
		link.end(errors.New(seen.fault))
	}
	m.publish(ctx, seen)
	return again, nil
}

func (m *Member) publish(ctx context.Context, seen sighting) {
	m.mu.Lock()
	before := m.seen
	// The words of a network error vary from one try to the next, and an outage must not keep writing them.
	if seen.reason == reasonUnreachable && before.reason == reasonUnreachable && bytes.Equal(before.kubeconfig, seen.kubeconfig) {
		seen.fault = before.fault
	}
	m.seen = seen
	m.mu.Unlock()
	if before.link == seen.link && before.fault == seen.fault && before.version == seen.version && before.generation == seen.generation && reflect.DeepEqual(before.trust, seen.trust) {
		return
	}
	if seen.fault != "" && before.reason != seen.reason {
		log.FromContext(ctx).Info("Lost a member", "cause", seen.fault)
		m.registry.events.Eventf(m.Object(), nil, corev1.EventTypeWarning, seen.reason, "Connect", "%s", text.Line(seen.fault, v1alpha1.MaxMessage))
	} else if seen.link != nil && before.link == nil {
		log.FromContext(ctx).Info("Reached a member", "version", seen.version)
	}
	m.reporter.Kick()
	m.registry.user.MemberChanged(m.Name)
}
