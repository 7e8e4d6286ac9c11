package baseline

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
)

// maxChoice bounds the annotation, which a tenant writes.
const maxChoice = 4096

// Plan is what one namespace gets.
type Plan struct {
	// Wanted are sorted by name.
	Wanted []Wanted
	// Excluded says why there are none, if the namespace is excluded.
	Excluded string
	// Ignored says why the namespace's annotation is not followed, if it has one. Mistake is set unless
	// that is only because the cluster enforces its baselines.
	Ignored string
	Mistake bool
}

// Wanted is a baseline that a namespace gets.
type Wanted struct {
	*Baseline
	// Chosen is true if the namespace asked for it, and false if the baseline selects the namespace.
	Chosen bool
}

// Chosen names the baselines that the namespace gets by its own choice.
func (p Plan) Chosen() (names []string) {
	for _, wanted := range p.Wanted {
		if wanted.Chosen {
			names = append(names, wanted.Name)
		}
	}
	return names
}

// Plan decides a namespace's baselines. If its annotation has a mistake it keeps those that it chose
// before, and failing that has those that select it.
func (c *Catalog) Plan(namespace *corev1.Namespace, chosenBefore []string) Plan {
	plan := Plan{Excluded: c.Excludes(namespace.Name)}
	if plan.Excluded != "" {
		return plan
	}
	var choice []string
	if annotation, annotated := namespace.Annotations[ChoiceAnnotation]; annotated && c.settings.Network.Enforce {
		plan.Ignored = "the ClusterConfig sets network.enforce"
	} else if annotated {
		if choice, plan.Ignored = c.parseChoice(namespace, annotation); plan.Ignored != "" {
			plan.Mistake = true
			choice = slices.DeleteFunc(slices.Clone(chosenBefore), func(name string) bool { return !c.Get(name).offeredTo(namespace) })
		}
	}
	for _, b := range c.Baselines {
		if chosen := slices.Contains(choice, b.Name); chosen || (len(choice) == 0 || b.required) && b.selects(namespace) {
			plan.Wanted = append(plan.Wanted, Wanted{b, chosen})
		}
	}
	return plan
}

// SplitNames reads a list of baselines' names as people write it.
func SplitNames(list string) []string {
	return strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

func (c *Catalog) parseChoice(namespace *corev1.Namespace, annotation string) (choice []string, mistake string) {
	if len(annotation) > maxChoice {
		return nil, fmt.Sprintf("it is longer than %d bytes", maxChoice)
	}
	choice = SplitNames(annotation)
	if wrong := slices.IndexFunc(choice, func(name string) bool { return !c.Get(name).offeredTo(namespace) }); wrong >= 0 {
		mistake = fmt.Sprintf("%q is not a baseline on offer", text.Line(choice[wrong], 80))
	} else if len(choice) == 0 {
		mistake = "it names no baseline"
	} else {
		return choice, ""
	}
	offers := c.Offers(namespace)
	if len(offers) == 0 {
		return nil, mistake + "; none is offered to this namespace"
	}
	return nil, mistake + "; choose among " + text.Line(strings.Join(offers, ", "), 512)
}

// Offers names the baselines that a namespace may choose.
func (c *Catalog) Offers(namespace *corev1.Namespace) (names []string) {
	if c.settings.Network.Enforce || c.Excludes(namespace.Name) != "" {
		return nil
	}
	for _, b := range c.Baselines {
		if b.offeredTo(namespace) {
			names = append(names, b.Name)
		}
	}
	return names
}

func (b *Baseline) excludes(namespace *corev1.Namespace) bool {
	return b.excluded.Has(v1alpha1.NamespaceName(namespace.Name)) || b.excluder.Matches(labels.Set(namespace.Labels))
}

func (b *Baseline) selects(namespace *corev1.Namespace) bool {
	return b.selector.Matches(labels.Set(namespace.Labels)) && !b.excludes(namespace)
}

// offeredTo is false for a baseline that has never been valid: a namespace that chose it would have no policy.
func (b *Baseline) offeredTo(namespace *corev1.Namespace) bool {
	return b != nil && b.Policy != nil && b.offered && !b.excludes(namespace)
}
