package baseline

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/apply"
)

// PolicyKind is the kind of what a baseline makes.
var PolicyKind = schema.GroupVersionKind{Group: networkingv1.GroupName, Version: "v1", Kind: "NetworkPolicy"}

// State is how a namespace's policy compares with its baseline.
type State string

// The states.
const (
	InPlace State = "InPlace"
	// Missing and Differs last only until the aggregator's next pass, unless that fails.
	Missing State = "Missing"
	Differs State = "Differs"
	// NameTaken means that a policy of that name is not Plinth's.
	NameTaken State = "NameTaken"
	// NeverValid means that the baseline has no policy to give.
	NeverValid State = "Invalid"
	// Leaving means that the policy is no longer wanted, and still there.
	Leaving State = "Leaving"
)

// Explanation says which baselines a namespace has, why, and what weakens them.
type Explanation struct {
	Namespace string `json:"namespace"`
	// Excluded says why it gets no baseline, if it is excluded.
	Excluded string `json:"excluded,omitempty"`
	// Annotation is its choice, if it makes one, and Ignored why that is not followed.
	Annotation *string `json:"annotation,omitempty"`
	Ignored    string  `json:"ignored,omitempty"`
	// Offers are the baselines that it may choose.
	Offers    []string   `json:"offers,omitempty"`
	Baselines []Standing `json:"baselines"`
	// Held is true while admission refuses its pods.
	Held bool `json:"held"`

	mistake bool
}

// Standing is one baseline in one namespace.
type Standing struct {
	Name   string `json:"name"`
	Policy string `json:"policy"`
	// Chosen is true if the namespace's annotation asks for it.
	Chosen    bool       `json:"chosen"`
	State     State      `json:"state"`
	Problem   string     `json:"problem,omitempty"`
	WidenedBy []Widening `json:"widenedBy,omitempty"`
}

// Widening is another policy that allows what a baseline does not.
type Widening struct {
	Policy string `json:"policy"`
	// Baseline is empty if the policy is a tenant's.
	Baseline string   `json:"baseline,omitempty"`
	Allows   []string `json:"allows"`
}

// Sound reports whether the namespace has what it should. A widened baseline is no fault: that is how
// tenants use policies.
func (e *Explanation) Sound() bool {
	return !e.mistake && !e.Held && !slices.ContainsFunc(e.Baselines, func(s Standing) bool { return s.State != InPlace })
}

// baselineOf names the baseline for which a policy was applied, or returns "".
func baselineOf(policy *networkingv1.NetworkPolicy) string {
	ref := apply.Ref{GroupKind: PolicyKind.GroupKind(), Namespace: policy.Namespace, Name: policy.Name}
	if owner, ours := apply.OwnerOf(apply.Local, ref, policy); ours && owner.Kind == Kind {
		return owner.Name
	}
	return ""
}

// Explain takes all the policies of the namespace, and whether new namespaces are held.
func (c *Catalog) Explain(namespace *corev1.Namespace, policies []networkingv1.NetworkPolicy, holding bool) *Explanation {
	var chosenBefore []string
	for i := range policies {
		if name := baselineOf(&policies[i]); name != "" && policies[i].Annotations[ChosenAnnotation] == "true" {
			chosenBefore = append(chosenBefore, name)
		}
	}
	plan := c.Plan(namespace, chosenBefore)
	e := &Explanation{
		Namespace: namespace.Name, Excluded: plan.Excluded, Ignored: plan.Ignored, mistake: plan.Mistake,
		Offers: c.Offers(namespace), Baselines: []Standing{}, Held: holding && c.Holds(namespace),
	}
	if annotation, annotated := namespace.Annotations[ChoiceAnnotation]; annotated {
		e.Annotation = &annotation
	}
	for _, wanted := range plan.Wanted {
		e.Baselines = append(e.Baselines, stand(wanted, namespace, policies))
	}
	for i := range policies {
		name := baselineOf(&policies[i])
		if name != "" && !slices.ContainsFunc(plan.Wanted, func(w Wanted) bool { return w.Name == name }) {
			e.Baselines = append(e.Baselines, Standing{
				Name: name, Policy: policies[i].Name, State: Leaving, Problem: "it goes once the wanted baselines are all in place",
			})
		}
	}
	return e
}

// Holds reports whether the admission policy, where it is installed, refuses pods in a namespace.
func (c *Catalog) Holds(namespace *corev1.Namespace) bool {
	return namespace.Annotations[ReadyAnnotation] != string(namespace.UID) && namespace.Name != "kube-system" && namespace.Name != c.settings.Namespace
}

func stand(wanted Wanted, namespace *corev1.Namespace, policies []networkingv1.NetworkPolicy) Standing {
	s := Standing{Name: wanted.Name, Policy: PolicyName(wanted.Name), Chosen: wanted.Chosen, State: InPlace}
	if wanted.Policy == nil {
		s.State, s.Problem = NeverValid, wanted.Invalid.Error()
		return s
	}
	const wait = "if that lasts, see `plinth status` and `kubectl describe networkbaseline %s`"
	switch i := slices.IndexFunc(policies, func(p networkingv1.NetworkPolicy) bool { return p.Name == s.Policy }); {
	case i < 0:
		s.State, s.Problem = Missing, fmt.Sprintf("the policy does not exist; "+wait, s.Name)
	case baselineOf(&policies[i]) != s.Name:
		s.State, s.Problem = NameTaken, (&apply.ConflictError{}).Error()
	case policies[i].DeletionTimestamp != nil:
		s.State, s.Problem = Missing, "the policy is being deleted, and is made again once its finalizers are gone"
	case !equality.Semantic.DeepEqual(&policies[i].Spec, wanted.Policy):
		s.State, s.Problem = Differs, fmt.Sprintf("the policy is not what the baseline asks for; "+wait, s.Name)
	case wanted.Invalid != nil:
		s.Problem = "the baseline's last valid spec is in force: " + wanted.Invalid.Error()
	}
	for i := range policies {
		if allows := Widens(&policies[i].Spec, wanted.Policy, namespace); len(allows) > 0 {
			s.WidenedBy = append(s.WidenedBy, Widening{Policy: policies[i].Name, Baseline: baselineOf(&policies[i]), Allows: allows})
		}
	}
	return s
}
