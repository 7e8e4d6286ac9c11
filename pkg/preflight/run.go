package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/wire"
)

// Check is one question about a cluster.
type Check struct {
	Name string
	// Feature, if set, is the feature of the chart without which the check does not apply.
	Feature string
	Run     func(context.Context, *kube.Cluster) ([]Finding, error)
}

// Result is what one Check found.
type Result struct {
	Name string `json:"name"`
	// Level is the worst of the findings'.
	Level    Level     `json:"level"`
	Findings []Finding `json:"findings"`
}

// Report is what all the checks found.
type Report struct {
	Installed bool `json:"installed"`
	// Level is the worst of the checks'.
	Level  Level    `json:"level"`
	Checks []Result `json:"checks"`
}

// Options say how Plinth will be installed. What is left empty is taken from the installation, if any.
type Options struct {
	Namespace       string
	UnverifiedTaint string
}

// defaultNamespace is the one that the installation guide uses.
const defaultNamespace = "plinth-system"

// target is the cluster, with the installation that it has or will have.
type target struct {
	*kube.Cluster
	setup     *installation.Installation
	installed bool
	namespace string
	taints    marks.TaintKeys
}

// Run makes Plinth's own checks and then the extra ones. It stores nothing in the cluster.
func Run(ctx context.Context, cluster *kube.Cluster, options Options, extra []Check) (*Report, error) {
	t, err := locate(ctx, cluster, options)
	if err != nil {
		return nil, err
	}
	own := func(name string, run func(context.Context) ([]Finding, error)) Check {
		return Check{Name: name, Run: func(ctx context.Context, _ *kube.Cluster) ([]Finding, error) { return run(ctx) }}
	}
	checks := append([]Check{
		own("Kubernetes version", t.version),
		own("NodeRestriction", t.nodeRestriction),
		own("Pod Security", t.podSecurity),
		own("Admission policies", t.admissionPolicies),
		own("Taint on new nodes", t.newNodes),
		own("Webhooks", t.webhooks),
		own("Aggregator placement", t.placement),
		own("Cold start", t.coldStart),
	}, extra...)
	report := &Report{Installed: t.installed, Level: Pass, Checks: kube.Each(checks, func(c Check) Result { return t.run(ctx, c) })}
	for _, result := range report.Checks {
		report.Level = worse(report.Level, result.Level)
	}
	return report, nil
}

func locate(ctx context.Context, cluster *kube.Cluster, options Options) (*target, error) {
	setup, err := installation.Read(ctx, cluster)
	if err != nil && !errors.Is(err, kube.ErrNotInstalled) {
		return nil, err
	}
	// The CRDs and the ClusterConfig outlast an uninstall, and the latter waits for the aggregator's
	// first start. Its ServiceAccount comes and goes with the chart.
	accounts, err := cluster.CoreV1().ServiceAccounts("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + wire.EndpointName})
	if err != nil {
		return nil, fmt.Errorf("looking for an installation: %w", err)
	}
	t := &target{Cluster: cluster, setup: setup, installed: len(accounts.Items) > 0, namespace: cmp.Or(options.Namespace, defaultNamespace)}
	if t.installed {
		t.namespace = cmp.Or(setup.Config.Status.Aggregator.Namespace, accounts.Items[0].Namespace)
	}
	t.taints = setup.Taints()
	t.taints.Unverified = cmp.Or(options.UnverifiedTaint, t.taints.Unverified)
	return t, nil
}

func (t *target) run(ctx context.Context, check Check) Result {
	result := Result{Name: check.Name, Level: Skip}
	if check.Feature != "" && !t.setup.Enabled(check.Feature) {
		result.Findings = found(Skip, "", "the feature %s is disabled", check.Feature)
		return result
	}
	findings, err := check.Run(ctx, t.Cluster)
	if err != nil {
		findings = append(findings, found(Unknown, "", "%v", err)...)
	}
	result.Findings = findings
	for _, finding := range findings {
		result.Level = worse(result.Level, finding.Level)
	}
	return result
}

func worse(a, b Level) Level {
	order := []Level{Skip, Pass, Warn, Unknown, Fail}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// found returns a list of one finding.
func found(level Level, fix, format string, args ...any) []Finding {
	return []Finding{{Level: level, Message: fmt.Sprintf(format, args...), Fix: fix}}
}
