package propagation

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// The most that one Propagation selects in one cluster. Past either, its copies stay as they are.
const (
	MaxObjects = 20_000
	MaxBytes   = 128 << 20
	// MaxPulledBytes is lower, since a member chooses what the hub then decodes and stores.
	MaxPulledBytes = 16 << 20
)

// Reader is the cluster that holds the sources. An apply.View is one.
type Reader interface {
	Resource(schema.GroupVersionKind) (apply.Resource, error)
	List(gvk schema.GroupVersionKind, namespace string) ([]*apply.Live, error)
	Find(gvk schema.GroupVersionKind, namespace string, ref apply.Ref) (*apply.Live, error)
}

// Namespaces returns the labels of one of the hub's namespaces, and whether it is known.
type Namespaces func(name string) (labels.Set, bool)

// Source is one version of an object that a plan asks for. It is immutable.
type Source struct {
	*apply.Live
	// rule is nil if the object is only referred to.
	rule  *rule
	needs []apply.Ref
	// unfit says why the object cannot travel, whatever else exists.
	unfit error
}

// GVK returns the source's kind, in the version in which it was read.
func (s *Source) GVK() schema.GroupVersionKind {
	if s.rule == nil {
		return s.Ref.WithVersion("v1")
	}
	return s.rule.gvk
}

// Watched returns the kind, and the namespace unless it is all, in which a selected source was found.
func (s *Source) Watched() v1alpha1.AppliedKind {
	return v1alpha1.AppliedKind{Group: s.Ref.Group, Kind: s.Ref.Kind, Namespace: string(s.rule.Namespace)}
}

// Refusal is why an object, or a whole kind, does not travel.
type Refusal struct {
	Ref apply.Ref
	Err error
}

func (r Refusal) Error() string { return fmt.Sprintf("%s: %v", r.Ref, r.Err) }

// Selection is what a plan finds in one cluster at one moment. It is immutable.
type Selection struct {
	// Sources travel. They are in order of age, so that a newcomer cannot take another's name.
	Sources  []*Source
	Refusals []Refusal
	// Selected holds the objects that a resource selects, whether or not they can travel.
	Selected map[apply.Ref]*Source
	// Departing holds those of the kinds looked at that are being deleted.
	Departing map[apply.Ref]bool
	// Incomplete is true if something could not be read, so that another try may find more.
	Incomplete bool

	plan       *Plan
	direction  v1alpha1.Direction
	reader     Reader
	namespaces Namespaces
	// referred holds the objects that only references reach.
	referred map[apply.Ref]*Source
	// unknown holds the kinds, each in a namespace or in all, whose objects could not be told.
	unknown map[apply.Ref]bool
}

// Select finds the objects that travel in a direction. last, which may be nil, spares it from reading again
// what has not changed.
func (p *Plan) Select(direction v1alpha1.Direction, reader Reader, namespaces Namespaces, last *Selection) *Selection {
	if last == nil || last.plan != p {
		last = &Selection{}
	}
	s := &Selection{
		plan: p, direction: direction, reader: reader, namespaces: namespaces, Selected: make(map[apply.Ref]*Source, len(last.Selected)),
		Departing: map[apply.Ref]bool{}, referred: map[apply.Ref]*Source{}, unknown: map[apply.Ref]bool{},
	}
	for _, r := range p.rules {
		if r.Direction != direction {
			continue
		}
		if err := s.match(r, last); err != nil {
			kind := apply.Ref{GroupKind: r.gvk.GroupKind(), Namespace: string(r.Namespace)}
			s.unknown[kind], s.Incomplete = true, true
			s.refuse(kind, err)
		}
	}
	travelling := map[*Source]bool{}
	for _, source := range s.Selected {
		needs, err := s.gather(source, last)
		if err != nil {
			s.refuse(source.Ref, err)
			continue
		}
		for _, need := range append(needs, source) {
			travelling[need] = true
		}
	}
	size, limit := 0, MaxBytes
	if direction == v1alpha1.Pull {
		limit = MaxPulledBytes
	}
	for source := range travelling {
		s.Sources, size = append(s.Sources, source), size+source.Size()
	}
	if len(s.Sources) > MaxObjects || size > limit {
		s.Sources = nil
		s.Refusals = []Refusal{{apply.Ref{GroupKind: schema.GroupKind{Kind: OwnerKind}, Name: p.owner.Name},
			fmt.Errorf("it selects more than %d objects or %d MiB; split it", MaxObjects, limit>>20)}}
	}
	slices.SortFunc(s.Sources, func(a, b *Source) int {
		if order := a.Meta.CreationTimestamp.Compare(b.Meta.CreationTimestamp.Time); order != 0 {
			return order
		}
		return CompareRefs(a.Ref, b.Ref)
	})
	slices.SortStableFunc(s.Refusals, func(a, b Refusal) int { return CompareRefs(a.Ref, b.Ref) })
	return s
}

func (s *Selection) refuse(ref apply.Ref, err error) {
	s.Refusals = append(s.Refusals, Refusal{ref, err})
	if _, unreadable := errors.AsType[*unreadableError](err); unreadable {
		s.Incomplete = true
	}
}

func (s *Selection) match(r *rule, last *Selection) error {
	resource, err := s.reader.Resource(r.gvk)
	if err != nil {
		return err
	}
	if given := r.Namespace != "" || r.namespaces != nil; resource.Namespaced && !given {
		return errors.New("give the resource a namespace or a namespaceSelector")
	} else if given && !resource.Namespaced {
		return errors.New("the kind has no namespaces, so take the namespace off the resource")
	}
	objects, err := s.list(r)
	if err != nil {
		return err
	}
	for _, live := range objects {
		ref := live.Ref
		switch {
		case live.Meta.DeletionTimestamp != nil:
			s.Departing[ref] = true
		case s.Selected[ref] != nil || !r.objects.Matches(labels.Set(live.Meta.Labels)) || !s.covers(r, ref.Namespace):
		case s.plan.isCopy(live):
			if r.Name != "" {
				s.refuse(ref, errors.New("it is itself a copy that this hub made"))
			}
		default:
			s.Selected[ref] = s.plan.source(live, r, last.Selected[ref])
		}
	}
	return nil
}

func (s *Selection) list(r *rule) ([]*apply.Live, error) {
	if r.Name != "" && r.namespaces == nil {
		ref := apply.Ref{GroupKind: r.gvk.GroupKind(), Namespace: string(r.Namespace), Name: r.Name}
		live, err := s.reader.Find(r.gvk, ref.Namespace, ref)
		if live != nil {
			return []*apply.Live{live}, nil
		} else if err == nil {
			s.refuse(ref, errors.New("it does not exist"))
		}
		return nil, err
	}
	objects, err := s.reader.List(r.gvk, string(r.Namespace))
	return slices.DeleteFunc(objects, func(live *apply.Live) bool { return r.Name != "" && live.Ref.Name != r.Name }), err
}

// covers reports whether a rule takes objects from a namespace. It does not rely on the list having been
// of that namespace, since a member can answer with anything.
func (s *Selection) covers(r *rule, namespace string) bool {
	if r.namespaces == nil {
		return namespace == string(r.Namespace)
	}
	set, known := s.namespaces(namespace)
	return known && namespace != s.plan.hub.Namespace && namespace != metav1.NamespaceSystem && r.namespaces.Matches(set)
}

// isCopy keeps what the hub pulled from one member from going on to another, and copies from going round.
func (p *Plan) isCopy(live *apply.Live) bool {
	return strings.HasPrefix(live.Meta.Labels[apply.Label], string(p.hub.ID)+"-")
}

func (p *Plan) source(live *apply.Live, r *rule, last *Source) *Source {
	if last != nil && last.Live == live && last.rule == r {
		return last
	}
	source := &Source{Live: live, rule: r}
	if live.Ref.GroupKind == SecretKind {
		source.unfit = p.checkSecret(live)
	} else if r != nil {
		source.needs, source.unfit = r.referencesIn(live)
	}
	return source
}

func (p *Plan) checkSecret(live *apply.Live) error {
	var secret struct {
		Type corev1.SecretType `json:"type"`
	}
	switch err := live.Decode(&secret); {
	case p.spec.Trust == nil && !p.spec.AllowSecretsWithoutTrust:
		return errors.New("a Secret needs a trust requirement: give the Propagation trust, or set allowSecretsWithoutTrust")
	case err != nil || secret.Type == corev1.SecretTypeServiceAccountToken || secret.Type == corev1.SecretTypeBootstrapToken:
		return errors.New("a token of a service account or for bootstrapping never travels: its copy would be a credential of the other cluster")
	}
	return nil
}

// gather returns what a source refers to, or why it cannot travel.
func (s *Selection) gather(source *Source, last *Selection) (needs []*Source, err error) {
	if source.unfit != nil {
		return nil, source.unfit
	}
	for _, ref := range source.needs {
		need := s.Selected[ref]
		// Being selected makes a Secret referable only from its own namespace.
		if need == nil || ref.Namespace != source.Ref.Namespace {
			live, err := s.resolve(source.rule, source.Ref.Namespace, ref)
			if err != nil {
				return nil, err
			}
			if need == nil && s.referred[ref] == nil {
				s.referred[ref] = s.plan.source(live, nil, last.referred[ref])
			}
			need = cmp.Or(need, s.referred[ref])
		}
		if need.unfit != nil {
			return nil, fmt.Errorf("it refers to %s: %w", ref, need.unfit)
		}
		needs = append(needs, need)
	}
	return needs, nil
}

// Asks reports whether an object is still asked for, or may be for all that is known. Its copy is then not
// to be removed, though it may be out of date.
func (s *Selection) Asks(source apply.Ref) bool {
	kind := apply.Ref{GroupKind: source.GroupKind}
	inNamespace := apply.Ref{GroupKind: source.GroupKind, Namespace: source.Namespace}
	return s.Selected[source] != nil || s.referred[source] != nil || s.unknown[kind] || s.unknown[inNamespace]
}

// Same reports whether two selections, either of which may be nil, ask the same of every cluster.
func (s *Selection) Same(other *Selection) bool {
	if s == nil || other == nil {
		return s == other
	}
	return slices.Equal(s.Sources, other.Sources) && maps.Equal(s.Selected, other.Selected) && maps.Equal(s.referred, other.referred) &&
		maps.Equal(s.Departing, other.Departing) && maps.Equal(s.unknown, other.unknown)
}

// CompareRefs orders objects by kind, namespace and name.
func CompareRefs(a, b apply.Ref) int {
	return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Group, b.Group),
		strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}
