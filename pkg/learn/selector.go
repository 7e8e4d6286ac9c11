package learn

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

var operators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// Selector turns a selector as kubectl takes it into a policy's. The library's own conversion refuses "!=".
func Selector(source string) (v1alpha1.Selector, error) {
	var selector v1alpha1.Selector
	requirements, err := labels.ParseToRequirements(source)
	if err != nil {
		return selector, err
	}
	for _, r := range requirements {
		operator, ok := operators[r.Operator()]
		if !ok {
			return selector, fmt.Errorf("a policy's selector cannot hold %q", r.String())
		}
		requirement := v1alpha1.Requirement{Key: v1alpha1.LabelKey(r.Key()), Operator: operator}
		for _, value := range r.ValuesUnsorted() {
			requirement.Values = append(requirement.Values, v1alpha1.LabelValue(value))
		}
		selector.MatchExpressions = append(selector.MatchExpressions, requirement)
	}
	return selector, nil
}
