package override

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/quarantine"
)

// Result is what a command did.
type Result struct {
	Policies []Outcome `json:"policies,omitempty"`
	Nodes    []Outcome `json:"nodes"`
	// Unquarantined counts the pods whose quarantine was lifted.
	Unquarantined int `json:"unquarantined,omitempty"`
	// Until is the end of a maintenance window that was opened.
	Until time.Time `json:"until,omitzero"`
}

// releasing sets the label in the patch that lifts the taints, so that nobody finds a reason to put them back.
func releasing(keys marks.TaintKeys) marks.Change {
	return marks.Change{Labels: map[string]string{marks.Released: "true"}, DropTaint: keys.Owns}
}

// Release lifts Plinth's taints from nodes until Resume.
func Release(ctx context.Context, cluster *kube.Cluster, keys marks.TaintKeys, nodes []string) []Outcome {
	return changeNamed(ctx, cluster, nodes, releasing(keys))
}

// ReleaseAll releases every node, and those that join later. It is for emergencies, so it does all that
// it can even if it returns an error.
func ReleaseAll(ctx context.Context, cluster *kube.Cluster, keys marks.TaintKeys) (Result, error) {
	policies, policiesErr := annotatePolicies(ctx, cluster, true)
	nodes, err := changeSelected(ctx, cluster, "", releasing(keys))
	if err == nil {
		// Admission learns of the annotation a moment after it is stored, so a node may have joined tainted.
		var late []Outcome
		late, err = changeSelected(ctx, cluster, marks.Released+"!=true", releasing(keys))
		retried := map[string]bool{}
		for _, o := range late {
			retried[o.Name] = true
		}
		nodes = append(slices.DeleteFunc(nodes, func(o Outcome) bool { return retried[o.Name] }), late...)
	}
	return Result{Policies: policies, Nodes: nodes}, errors.Join(policiesErr, err)
}

// LiftQuarantine frees the pods of the nodes that were released, which an aggregator that is down cannot.
func (r *Result) LiftQuarantine(ctx context.Context, cluster *kube.Cluster) (err error) {
	released := map[string]bool{}
	for _, node := range r.Nodes {
		released[node.Name] = node.Error == ""
	}
	r.Unquarantined, err = quarantine.Lift(ctx, cluster, func(node string) bool { return released[node] })
	return err
}

// Resume ends the release of nodes. The aggregator puts back the taints that their verdicts call for.
func Resume(ctx context.Context, cluster *kube.Cluster, nodes []string) []Outcome {
	return changeNamed(ctx, cluster, nodes, dropLabel(marks.Released))
}

// ResumeAll ends every release.
func ResumeAll(ctx context.Context, cluster *kube.Cluster) (Result, error) {
	policies, policiesErr := annotatePolicies(ctx, cluster, false)
	nodes, err := changeSelected(ctx, cluster, marks.Released, dropLabel(marks.Released))
	return Result{Policies: policies, Nodes: nodes}, errors.Join(policiesErr, err)
}

// ReleasedPolicies names the enforcing policies whose nodes stay released whatever their labels say.
func ReleasedPolicies(ctx context.Context, cluster *kube.Cluster) ([]string, error) {
	policies, err := kube.For[v1alpha1.TrustPolicy](cluster).List(ctx, metav1.ListOptions{})
	var names []string
	for _, p := range policies {
		if isReleased(&p) && p.Spec.Mode == v1alpha1.Enforce {
			names = append(names, p.Name)
		}
	}
	return names, err
}

func isReleased(p *v1alpha1.TrustPolicy) bool {
	return p.Annotations[marks.ReleasedAnnotation] == "true"
}

func annotatePolicies(ctx context.Context, cluster *kube.Cluster, released bool) ([]Outcome, error) {
	client := kube.For[v1alpha1.TrustPolicy](cluster)
	policies, err := client.List(ctx, metav1.ListOptions{})
	if errors.Is(err, kube.ErrNotInstalled) {
		return nil, nil // Taints can outlast the CRDs.
	} else if err != nil {
		return nil, fmt.Errorf("listing the policies: %w", err)
	}
	value := "null"
	if released {
		value = `"true"`
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, marks.ReleasedAnnotation, value)
	return kube.Each(policies, func(p v1alpha1.TrustPolicy) Outcome {
		if isReleased(&p) == released {
			return Outcome{Name: p.Name}
		}
		_, err := client.Patch(ctx, p.Name, patch)
		return outcome(p.Name, true, err)
	}), nil
}
