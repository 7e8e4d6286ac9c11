// Package policies compiles the TrustPolicies, keeps the last good version of each in force, and
// writes their status.
package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/policy"
	"plinth.dev/plinth/pkg/verdict"
)

// Fleet is who acts on the policies.
type Fleet interface {
	// PoliciesChanged must not block.
	PoliciesChanged()
	// PolicyCounts returns nil until the fleet is loaded.
	PolicyCounts() map[string]v1alpha1.PolicyCounts
	// CheckExternal says why verdicts cannot be taken from source, if they cannot.
	CheckExternal(source *v1alpha1.External) error
}

// Store holds the policies in force.
type Store struct {
	client    client.Client
	events    events.EventRecorder
	namespace string
	fleet     Fleet
	loop      loop.Loop
	current   atomic.Pointer[[]*verdict.Policy]
	loaded    chan struct{}

	// Only the loop uses these.
	compiler policy.Compiler
	versions map[string]*version
}

// version is the outcome of compiling one TrustPolicy.
type version struct {
	uid types.UID
	// inputs changes when anything that went into it does.
	inputs string
	// inForce is nil only if not even the node selector is valid.
	inForce *verdict.Policy
	// invalid says why the spec is not the one in force.
	invalid error
}

// NewStore returns an empty store.
func NewStore(namespace string, recorder events.EventRecorder) *Store {
	return &Store{events: recorder, namespace: namespace, loaded: make(chan struct{})}
}

// Setup adds the store's controller to mgr.
func (s *Store) Setup(mgr manager.Manager, fleet Fleet) error {
	s.client, s.fleet = mgr.GetClient(), fleet
	return s.loop.Setup(mgr, "trustpolicy", s.pass, &v1alpha1.TrustPolicy{}, &corev1.ConfigMap{})
}

// Loaded is closed once Get knows every policy. Before that, no policy does not mean no enforcement.
func (s *Store) Loaded() <-chan struct{} { return s.loaded }

// Get returns the policies in order of name. It must not be called before Loaded.
func (s *Store) Get() []*verdict.Policy { return *s.current.Load() }

// Refresh has the counts in the policies' status written again soon.
func (s *Store) Refresh() { s.loop.RunWithin(500 * time.Millisecond) }

func (s *Store) pass(ctx context.Context) (time.Duration, error) {
	var list v1alpha1.TrustPolicyList
	var configMaps corev1.ConfigMapList
	if err := errors.Join(s.client.List(ctx, &list), s.client.List(ctx, &configMaps, client.UnsafeDisableDeepCopy)); err != nil {
		return 0, err
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.TrustPolicy) int { return cmp.Compare(a.Name, b.Name) })

	versions := make(map[string]*version, len(list.Items))
	var inForce []*verdict.Policy
	for i := range list.Items {
		v := s.compile(ctx, &list.Items[i], inputs(&list.Items[i], configMaps.Items))
		versions[list.Items[i].Name] = v
		if v.inForce != nil {
			inForce = append(inForce, v.inForce)
		}
	}
	s.versions = versions
	if last := s.current.Swap(&inForce); last == nil {
		close(s.loaded)
	} else if !slices.Equal(*last, inForce) {
		s.fleet.PoliciesChanged()
	}

	counts := s.fleet.PolicyCounts()
	var errs []error
	for i := range list.Items {
		errs = append(errs, s.writeStatus(ctx, &list.Items[i], counts))
	}
	return 0, errors.Join(errs...)
}

func (s *Store) configMaps(ctx context.Context) policy.ConfigMaps {
	return func(name string) (*corev1.ConfigMap, error) {
		cm := &corev1.ConfigMap{}
		if err := s.client.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: name}, cm, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("in namespace %s: %w", s.namespace, err)
		}
		return cm, nil
	}
}

// inputs describes all that compiling object would read.
func inputs(object *v1alpha1.TrustPolicy, configMaps []corev1.ConfigMap) string {
	read := []string{fmt.Sprint(object.Generation, " ", object.Annotations[marks.ReleasedAnnotation] == "true")}
	for i := range configMaps {
		cm, applied := &configMaps[i], object.Status.Applied
		if policy.Reads(&object.Spec, cm.Name) || applied != nil && policy.Reads(applied, cm.Name) {
			read = append(read, cm.Name+" "+cm.ResourceVersion)
		}
	}
	slices.Sort(read)
	return strings.Join(read, ",")
}

func (s *Store) compile(ctx context.Context, object *v1alpha1.TrustPolicy, inputs string) *version {
	last, v := s.versions[object.Name], &version{uid: object.UID, inputs: inputs}
	if last != nil && last.uid != object.UID {
		last = nil
	}
	if last != nil && last.inputs == v.inputs {
		return last
	}
	build := func(spec *v1alpha1.TrustPolicySpec) (*verdict.Policy, error) {
		spec = spec.DeepCopy()
		if spec.External != nil {
			if err := s.fleet.CheckExternal(spec.External); err != nil {
				return nil, err
			}
		}
		terms, err := s.compiler.Compile(spec, s.configMaps(ctx))
		if err != nil {
			return nil, err
		}
		return verdict.NewPolicy(object, spec, terms)
	}
	if v.inForce, v.invalid = build(&object.Spec); v.invalid == nil {
		return v
	}

	// Fall back on the last good spec with today's lists, so that a digest struck off one still counts;
	// then on what was compiled before; and last on a policy that holds its nodes and passes none.
	spec, terms := cmp.Or(object.Status.Applied, &object.Spec), (*policy.Policy)(nil)
	if last != nil && last.inForce != nil && last.inForce.Terms != nil {
		spec, terms = last.inForce.Spec, last.inForce.Terms
	}
	var err error
	if v.inForce, err = build(spec); err != nil {
		// An error here is the node selector's, which v.invalid has named or the CRD has refused.
		v.inForce, _ = verdict.NewPolicy(object, spec.DeepCopy(), terms)
	}
	return v
}

func (s *Store) writeStatus(ctx context.Context, object *v1alpha1.TrustPolicy, counts map[string]v1alpha1.PolicyCounts) error {
	before, status, v := object.Status.DeepCopy(), &object.Status, s.versions[object.Name]
	working := v.inForce != nil && v.inForce.Terms != nil
	if working {
		status.Applied = v.inForce.Spec.DeepCopy()
	}
	switch {
	case v.invalid == nil:
		status.SetReady(object.Generation, true, "Compiled", "the policy is in force")
	case working:
		status.SetStalled(object.Generation, "Invalid", fmt.Sprintf("the last good version stays in force: %v", v.invalid))
	default:
		status.SetStalled(object.Generation, "Invalid", fmt.Sprintf("no node can meet this policy: %v", v.invalid))
	}
	if counts != nil {
		status.Nodes = counts[object.Name]
	}
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	if err := s.client.Status().Update(ctx, object); err != nil {
		return client.IgnoreNotFound(err)
	}
	if was := before.Ready(); v.invalid != nil && (was == nil || was.Message != status.Ready().Message) {
		s.events.Eventf(object, nil, corev1.EventTypeWarning, "Invalid", "Compile", "%s", status.Ready().Message)
	}
	return nil
}
