package overview

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

// facts is what was read from the cluster.
type facts struct {
	config     *v1alpha1.ClusterConfig
	aggregator installation.Aggregator
	// misplaced is true if the aggregator runs on a node that nobody has vouched for.
	misplaced bool
	policies  []v1alpha1.TrustPolicy
	// nodes names every Node, and released those that bear that label.
	nodes, released []string
	// verdicts includes those of deleted nodes.
	verdicts map[string]standing
	// counted is true if both nodes and verdicts could be read.
	counted bool
	// unapproved names the nodes whose TPM nothing vouches for.
	unapproved []string
	errors     []string
}

type standing struct {
	verdict v1alpha1.Verdict
	reason  reason.Code
}

func gather(ctx context.Context, cluster *kube.Cluster, setup *installation.Installation) *facts {
	f := &facts{config: &setup.Config}
	type read struct {
		what string
		do   func() error
	}
	var haveNodes bool
	reads := []read{
		{"the verdicts", func() error { return f.readVerdicts(ctx, cluster) }},
		{"the nodes", func() (err error) {
			f.nodes, err = cluster.NodeNames(ctx, metav1.ListOptions{})
			haveNodes = err == nil
			return err
		}},
		{"the released nodes", func() (err error) {
			f.released, err = cluster.NodeNames(ctx, metav1.ListOptions{LabelSelector: marks.Released + "=true"})
			return err
		}},
		{"the policies", func() (err error) {
			f.policies, err = kube.For[v1alpha1.TrustPolicy](cluster).List(ctx, metav1.ListOptions{})
			return err
		}},
		{"the enrollments", func() error { return f.readUnapproved(ctx, cluster) }},
		{"the aggregator's node", func() error { return f.readAggregator(ctx, cluster, setup) }},
	}
	for i, err := range kube.Each(reads, func(r read) error { return r.do() }) {
		if err != nil {
			f.errors = append(f.errors, fmt.Sprintf("could not read %s: %v", reads[i].what, err))
		}
	}
	f.counted = haveNodes && f.verdicts != nil
	return f
}

func (f *facts) readVerdicts(ctx context.Context, cluster *kube.Cluster) error {
	rows, err := kube.For[v1alpha1.NodeReport](cluster).Table(ctx, metav1.ListOptions{}, "Name", "Verdict", "Reason")
	if err != nil {
		return err
	}
	f.verdicts = make(map[string]standing, len(rows))
	for _, row := range rows {
		if row[1] != "" {
			f.verdicts[row[0]] = standing{v1alpha1.Verdict(row[1]), reason.Code(row[2])}
		}
	}
	return nil
}

func (f *facts) readUnapproved(ctx context.Context, cluster *kube.Cluster) error {
	rows, err := kube.For[v1alpha1.Enrollment](cluster).Table(ctx, metav1.ListOptions{}, "Name", "Approved", "Reason")
	for _, row := range rows {
		if row[1] == "false" && row[2] == string(reason.UnknownTPM) {
			f.unapproved = append(f.unapproved, row[0])
		}
	}
	return err
}

func (f *facts) readAggregator(ctx context.Context, cluster *kube.Cluster, setup *installation.Installation) error {
	if f.aggregator = setup.Aggregator(ctx, cluster); f.aggregator.Node == "" {
		return nil
	}
	node, err := cluster.CoreV1().Nodes().Get(ctx, f.aggregator.Node, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	f.misplaced = err == nil && !installation.FitForAggregator(node.Labels)
	return err
}
