package baselines

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"plinth.dev/plinth/aggregator/applier"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/baseline"
	"plinth.dev/plinth/pkg/text"
)

var policyKinds = []v1alpha1.AppliedKind{{Group: baseline.PolicyKind.Group, Kind: baseline.PolicyKind.Kind}}

// namespace is what the controller knows of one. The controller's mutex guards it.
type namespace struct {
	// object is nil once it is deleted.
	object *corev1.Namespace
	last   history
}

// history is what a namespace's last pass leaves for the next, and for the baselines' status.
type history struct {
	uid types.UID
	// wanted names its baselines, chosen those of them that it asked for, and posted those with an
	// outcome on the board.
	wanted, chosen []string
	posted         sets.Set[string]
	// warnings holds the messages of the events that it has had, for as long as they are true.
	warnings sets.Set[string]
}

// visit is one pass over a namespace.
type visit struct {
	*controller
	object  *corev1.Namespace
	edition *edition
	plan    baseline.Plan
	last    history
}

func (c *controller) plan(_ context.Context, name string) (*applier.Pass, error) {
	v := c.visit(name)
	if v == nil {
		return nil, nil
	}
	set := apply.Set{Scope: apply.Scope{Owner: owner(""), Namespace: name}, Recorded: policyKinds}
	if v.plan = v.edition.catalog.Plan(v.object, v.last.chosen); v.plan.Mistake && v.last.uid == "" {
		// This process has not seen what the namespace chose before. Its policies say.
		held, err := c.cluster.Holdings(set.Scope, baseline.PolicyKind)
		if err != nil {
			return nil, fmt.Errorf("reading the policies of namespace %s: %w", name, err)
		}
		var chosen []string
		for _, policy := range held {
			if policy.Meta.Annotations[baseline.ChosenAnnotation] == "true" {
				chosen = append(chosen, policy.Owner.Name)
			}
		}
		v.plan = v.edition.catalog.Plan(v.object, chosen)
	}
	for _, wanted := range v.plan.Wanted {
		if policy := v.edition.policies[wanted]; policy != nil {
			set.Objects = append(set.Objects, policy.In(name))
		} else {
			// What this baseline was to replace must not go before it is mended.
			set.Spare = apply.Everything
		}
	}
	if set.Spare == nil {
		// A baseline that has lost its last valid spec may not know its namespaces either.
		set.Spare = func(policy *apply.Live) bool {
			b := v.edition.catalog.Get(policy.Owner.Name)
			return b != nil && b.Policy == nil && v.plan.Excluded == ""
		}
	}
	return &applier.Pass{Cluster: c.cluster, Set: set, Done: v.done}, nil
}

// visit returns nil for a namespace that is gone or going. Kubernetes deletes its policies, and refuses new ones.
func (c *controller) visit(name string) *visit {
	c.mu.Lock()
	defer c.mu.Unlock()
	ns := c.namespaces[name]
	if ns == nil {
		return nil
	}
	leaving := ns.object == nil || ns.object.DeletionTimestamp != nil
	if leaving || ns.object.UID != ns.last.uid {
		for baseline := range ns.last.posted {
			c.board.Drop(baseline, name)
		}
		ns.last = history{}
	}
	if leaving {
		delete(c.namespaces, name)
		c.behind.Delete(name)
		c.reports.RunWithin(reportDelay)
		return nil
	}
	return &visit{controller: c, object: ns.object, edition: c.edition, last: ns.last}
}

func (v *visit) done(ctx context.Context, result *apply.Result) error {
	name := v.object.Name
	now := history{uid: v.object.UID, chosen: v.plan.Chosen(), posted: sets.New[string](), warnings: v.warn(result)}
	for _, wanted := range v.plan.Wanted {
		now.wanted = append(now.wanted, wanted.Name)
	}
	now.posted.Insert(now.wanted...)
	for _, policy := range slices.Concat(result.Leftovers, result.Spared) {
		now.posted.Insert(policy.Owner.Name)
	}
	news, complete := !slices.Equal(now.wanted, v.last.wanted), true
	for b := range now.posted {
		outcome := v.outcome(b, result)
		news = v.board.Post(b, name, outcome) || news
		complete = complete && (outcome.Ready || !slices.Contains(now.wanted, b))
	}
	for b := range v.last.posted.Difference(now.posted) {
		news = v.board.Drop(b, name) || news
	}

	v.mu.Lock()
	v.namespaces[name].last = now
	if v.controller.edition == v.edition && v.behind.Has(name) {
		v.behind.Delete(name)
		news = news || len(v.behind) == 0
	}
	v.mu.Unlock()
	if news {
		v.reports.RunWithin(reportDelay)
	}
	if !v.edition.catalog.Holds(v.object) {
		return nil
	}
	return v.hold.release(ctx, v.mgr.GetClient(), v.object, complete)
}

func (v *visit) outcome(name string, result *apply.Result) applier.Outcome {
	outcome := applier.OutcomeOf(owner(name), v.edition.objects[name].Generation, result)
	ours := func(policy *apply.Live) bool { return policy.Owner.Name == name }
	outcome.Ready = slices.ContainsFunc(result.Objects, ours)
	if i := slices.IndexFunc(result.Waiting, func(ref apply.Ref) bool { return ref.Name == baseline.PolicyName(name) }); i >= 0 {
		outcome.Failure = result.Waiting[i].String() + " is being deleted, and is made again once it has gone; if that lasts, remove its finalizers"
	}
	if i := slices.IndexFunc(result.Spared, ours); i >= 0 && v.edition.catalog.Get(name) == nil {
		outcome.Leftovers = append(outcome.Leftovers, result.Spared[i].Ref.String())
	}
	return outcome
}

// warn raises an event on the namespace for each thing that its own people can mend, once.
func (v *visit) warn(result *apply.Result) sets.Set[string] {
	warnings := sets.New[string]()
	warn := func(reason, message string) {
		if warnings.Insert(message); !v.last.warnings.Has(message) {
			v.Events.Eventf(v.object, nil, corev1.EventTypeWarning, reason, "ApplyBaselines", "%s", text.Line(message, v1alpha1.MaxMessage))
		}
	}
	if v.plan.Mistake {
		warn("UnknownBaseline", fmt.Sprintf("the annotation %s is ignored and the namespace keeps its baselines: %s", baseline.ChoiceAnnotation, v.plan.Ignored))
	}
	for _, failure := range result.Failures {
		if _, taken := errors.AsType[*apply.ConflictError](failure.Err); taken {
			warn("BaselineNameTaken", failure.Error())
		}
	}
	return warnings
}
