package cli

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/preflight"
	"plinth.dev/plinth/pkg/quarantine"
)

const quarantineOff = "nothing is cut off, since the chart's features." + installation.NetworkFeature + ".enabled is false"

// Quarantine's sections are shown with the feature off too: a policy may ask for it all the same.
func init() {
	registerStatusSection(topic{installation.NetworkFeature, "Network baselines", installation.NetworkFeature}, gatherBaselines, renderBaselines)
	registerStatusSection(topic{key: "quarantine", title: "Quarantine"}, func(ctx context.Context, cluster *kube.Cluster) (quarantines, error) {
		nodes, err := quarantine.Nodes(ctx, cluster)
		if err != nil {
			return quarantines{}, err
		}
		return gatherQuarantines(ctx, cluster, nodes)
	}, renderQuarantines)
	registerNodeSection(topic{key: "quarantine", title: "Quarantine"}, func(ctx context.Context, cluster *kube.Cluster, subject nodeSubject) (quarantines, error) {
		if !quarantine.Applies(subject.report) {
			return quarantines{Nodes: []quarantine.Assessment{}}, nil
		}
		return gatherQuarantines(ctx, cluster, []string{subject.name})
	}, renderQuarantine)
	registerCheck("quarantine", "", checkQuarantine)
}

type baselineSummary struct {
	Name       string            `json:"name"`
	Ready      bool              `json:"ready"`
	Message    string            `json:"message"`
	Namespaces v1alpha1.Delivery `json:"namespaces"`
}

func gatherBaselines(ctx context.Context, cluster *kube.Cluster) ([]baselineSummary, error) {
	baselines, err := kube.For[v1alpha1.NetworkBaseline](cluster).List(ctx, metav1.ListOptions{})
	summaries := make([]baselineSummary, len(baselines))
	for i, b := range baselines {
		summaries[i] = baselineSummary{Name: b.Name, Message: "the aggregator has not reported on its spec yet"}
		if ready := b.Status.Ready(); ready != nil && ready.ObservedGeneration == b.Generation {
			summaries[i].Ready, summaries[i].Message = ready.Status == metav1.ConditionTrue, ready.Message
		}
		if b.Status.Namespaces != nil {
			summaries[i].Namespaces = *b.Status.Namespaces
		}
	}
	return summaries, err
}

func renderBaselines(p *page, baselines []baselineSummary) {
	var troubled, fine []row
	for _, b := range baselines {
		if b.Ready {
			fine = append(fine, row{b.Name, good.of("Ready"), b.Message})
		} else {
			troubled = append(troubled, row{b.Name, bad.of("Not ready"), b.Message})
		}
	}
	p.shortTable(nil, append(troubled, fine...))
}

type quarantines struct {
	// Problem says why no node is cut off, if that is so.
	Problem string                  `json:"problem,omitempty"`
	Nodes   []quarantine.Assessment `json:"nodes"`
}

func gatherQuarantines(ctx context.Context, cluster *kube.Cluster, nodes []string) (q quarantines, err error) {
	if q.Nodes = []quarantine.Assessment{}; len(nodes) == 0 {
		return q, nil
	}
	setup, err := installation.Read(ctx, cluster)
	if err != nil {
		return q, err
	}
	if setup.Enabled(installation.NetworkFeature) {
		q.Nodes, err = quarantine.Survey(ctx, cluster.Config, setup.Config.Status.Aggregator.Namespace, nodes)
		return q, err
	}
	q.Problem = quarantineOff
	for _, node := range nodes {
		q.Nodes = append(q.Nodes, quarantine.Assessment{Node: node, Isolation: quarantine.None})
	}
	return q, nil
}

var isolationTones = map[quarantine.Isolation]tone{quarantine.Full: good, quarantine.Partial: wary, quarantine.None: bad}

func renderQuarantines(p *page, q quarantines) {
	var rows []row
	for _, a := range q.Nodes {
		rows = append(rows, row{a.Node, isolationTones[a.Isolation].of(a.Isolation), count(a.Labelled, "pod") + " labelled"})
	}
	p.shortTable(nil, rows)
	if q.Problem != "" {
		p.say(bad, "%s", q.Problem)
	} else if len(rows) > 0 {
		p.say(faint, "`plinth explain node NAME` names what escapes.")
	}
}

func renderQuarantine(p *page, q quarantines) {
	if q.Problem != "" {
		p.say(bad, "%s", q.Problem)
		return
	}
	for _, a := range q.Nodes {
		p.say(isolationTones[a.Isolation], "%s", a.Summary())
		p.line("%s labelled %s", count(a.Labelled, "pod"), quarantine.Label)
		for _, gap := range a.Gaps(maxRows) {
			p.line("%s", gap)
		}
	}
}

func checkQuarantine(ctx context.Context, cluster *kube.Cluster) ([]preflight.Finding, error) {
	finding := func(level preflight.Level, message, fix string) ([]preflight.Finding, error) {
		return []preflight.Finding{{Level: level, Message: message, Fix: fix}}, nil
	}
	setup, err := installation.Read(ctx, cluster)
	on := false
	if err == nil {
		on, err = quarantine.SwitchedOn(ctx, cluster)
	}
	if err != nil && !errors.Is(err, kube.ErrNotInstalled) {
		return nil, err
	}
	if !on {
		return finding(preflight.Skip, "no enforcing TrustPolicy asks for quarantine", "")
	}
	if !setup.Enabled(installation.NetworkFeature) {
		return finding(preflight.Fail, "a TrustPolicy asks for quarantine, but "+quarantineOff, "helm upgrade with --set features."+installation.NetworkFeature+".enabled=true")
	}
	defences, err := quarantine.ReadDefences(ctx, cluster.Config, setup.Config.Status.Aggregator.Namespace)
	if err != nil {
		return nil, err
	}
	if defences.Airtight() {
		return finding(preflight.Pass, defences.Deny[0]+" is ready to refuse quarantined pods, if the network plugin enforces it", "")
	}
	if len(defences.Lacking) > 0 {
		return finding(preflight.Warn, "a quarantine may be partial: the cluster serves "+defences.Lacking[0]+", but has no deny of that kind",
			"look in the aggregator's log for why it cannot write "+quarantine.DenyName)
	}
	return finding(preflight.Warn,
		fmt.Sprintf("a quarantine would be partial: %d policies could let its pods in, and %d namespaces are open to all", len(defences.Policies), len(defences.OpenNamespaces)),
		"use a network plugin with ClusterNetworkPolicy or AdminNetworkPolicy, and keep its priority 0 for Plinth")
}
