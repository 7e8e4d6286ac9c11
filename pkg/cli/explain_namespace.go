package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/baseline"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/quarantine"
)

func init() {
	registerUnder("explain", &cli.Command{
		Name: "namespace", Aliases: []string{"ns"}, Usage: "Say which network baselines a namespace has, and what widens them", ArgsUsage: "NAMESPACE",
		Description: describe("NetworkPolicies only add permissions, so any other policy on the same pods can allow what a baseline does not.\n"+
			"Exits with 1 if a baseline is not in place, the namespace's annotation has a mistake, or its pods are held.",
			"plinth explain namespace shop", "plinth explain namespace shop -o json | jq '.baselines[].widenedBy'"),
		Action: online(explainNamespace),
	})
}

func explainNamespace(s *session, cluster *kube.Cluster) error {
	setup, err := installation.Read(s.ctx, cluster)
	if err != nil {
		return err
	}
	if !setup.Enabled(installation.NetworkFeature) {
		return fmt.Errorf("network baselines are not running; install the chart with features.%s.enabled=true", installation.NetworkFeature)
	}
	namespace, err := cluster.CoreV1().Namespaces().Get(s.ctx, s.Args().First(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	policies, err := cluster.NetworkingV1().NetworkPolicies(namespace.Name).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	baselines, err := kube.For[v1alpha1.NetworkBaseline](cluster).List(s.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	settings := baseline.Settings{Namespace: setup.Config.Status.Aggregator.Namespace}
	if applied := setup.Config.Status.Applied; applied != nil {
		settings.Network = applied.Network
	}
	if settings.Quarantine, err = quarantine.SwitchedOn(s.ctx, cluster); err != nil {
		return err
	}
	_, err = cluster.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(s.ctx, baseline.HoldPolicy, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		s.note("Could not tell whether new namespaces are held: %v", err)
	} else if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	e := baseline.NewCatalog(baselines, settings).Explain(namespace, policies.Items, err == nil)
	if err := s.print(e, func(p *page) { renderNamespace(p, e) }); err != nil {
		return err
	}
	noteIfDown(s, cluster, "changes take effect and drift is repaired")
	if !e.Sound() {
		return cmdline.ErrNo
	}
	return nil
}

func renderNamespace(p *page, e *baseline.Explanation) {
	switch {
	case e.Excluded != "":
		p.say(strong, "%s gets no baseline: %s", e.Namespace, e.Excluded)
	case len(e.Baselines) == 0:
		p.say(strong, "%s gets no baseline: none selects it", e.Namespace)
	default:
		p.say(strong, "%s has %s", e.Namespace, count(len(e.Baselines), "baseline"))
	}
	p.indented(func() {
		if e.Held {
			p.say(bad, "Its pods are refused until its baselines are all in place.")
		}
		if e.Ignored != "" {
			p.say(wary, "Its annotation %s is ignored: %s.", baseline.ChoiceAnnotation, e.Ignored)
		} else if len(e.Offers) > 0 {
			p.line("With the annotation %s it may choose among: %s.", baseline.ChoiceAnnotation, strings.Join(e.Offers, ", "))
		}
	})
	for _, b := range e.Baselines {
		p.section(b.Name, func(p *page) { renderStanding(p, b) })
	}
}

func renderStanding(p *page, b baseline.Standing) {
	why := "the baseline selects the namespace"
	if b.Chosen {
		why = "the namespace chose it"
	}
	if b.State == baseline.InPlace {
		p.say(good, "NetworkPolicy %s is in place: %s.", b.Policy, why)
	}
	if b.Problem != "" {
		p.say(bad, "NetworkPolicy %s (%s): %s.", b.Policy, b.State, b.Problem)
	}
	for _, w := range b.WidenedBy {
		if w.Baseline != "" {
			p.say(wary, "Widened by the baseline %s, which allows", w.Baseline)
		} else {
			p.say(wary, "Widened by the tenant's NetworkPolicy %s, which allows", w.Policy)
		}
		var rows []row
		for _, allowed := range w.Allows {
			rows = append(rows, row{allowed})
		}
		p.indented(func() { p.shortTable(nil, rows) })
	}
}
