package monitoring

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/sampleboot"
)

// guardedPod is a workload that no drain can evict.
const guardedPod = `
apiVersion: v1
kind: Pod
metadata: {name: cart, namespace: shop, labels: {app: cart}}
spec: {nodeName: node-2, containers: [{name: main, image: cart}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: cart}}}
---
apiVersion: plinth.dev/v1alpha1
kind: NetworkBaseline
metadata: {name: deny-ingress}
spec: {namespaceSelector: {matchLabels: {team: shop}}, policy: {podSelector: {}, policyTypes: [Ingress]}}
`

func TestQueriesOnARealRun(t *testing.T) {
	bed := testbed.New(t, testbed.Options{Nodes: testbed.Nodes(3)})
	p := startPrometheus(t, bed, "node-1", "node-2", "node-3")
	alerts := parse[ruleFile](t, read(t, rulesFile)).alerts()
	bed.Patch(v1alpha1.ClusterConfigName, &v1alpha1.ClusterConfig{}, "spec: {attestation: {interval: 1s}}")
	bed.Must(bed.CreateNamespace(t.Context(), "shop", map[string]string{"team": "shop"}))
	bed.Apply(guardedPod)
	bed.WaitPod("shop/cart", corev1.PodRunning)

	bed.Eventually("a healthy cluster to raise no alert", func() (err error) {
		for _, a := range alerts {
			if series, queryErr := p.query(a.Expr); queryErr != nil || series != nil {
				err = errors.Join(err, queryErr, fmt.Errorf("%s gives %v", a.Alert, series))
			}
		}
		return err
	})

	for _, name := range breakThings(t, bed) {
		bed.Eventually(name+" to be raised", func() error { return p.gives(fmt.Sprintf("ALERTS{alertname=%q}", name)) })
	}
	for _, a := range alerts {
		bed.Eventually("the series of "+a.Alert, func() error { return p.exports(a.Expr) })
	}
	for _, panel := range parse[dashboard](t, read(t, dashboardFile)).Panels {
		for _, target := range panel.Targets {
			expr := strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")
			bed.Eventually("data in the panel "+panel.Title, func() error {
				return errors.Join(p.exports(expr), p.gives(expr, captures(legendLabel, target.LegendFormat)...))
			})
		}
	}

	bed.Aggregator.Kill()
	bed.Eventually("the aggregator to be missed", func() error { return p.gives(`ALERTS{alertname="PlinthAggregatorAbsent"}`) })
}

// breakThings brings about the series that only trouble exports, and returns the alerts that must follow.
func breakThings(t *testing.T, bed *testbed.Test) []string {
	vault, err := vaultpods.Start(t.Context(), bed.Testbed, vaultpods.Options{Namespace: "vault", Nodes: []string{"node-1"}})
	bed.Must(err)
	t.Cleanup(vault.Stop)
	bed.Apply(vault.Manifest())
	bed.MustPlinth("unseal", "wrap", vaultpods.Name, "-n", "vault", "--node", "node-1")

	bed.Apply(`{apiVersion: plinth.dev/v1alpha1, kind: Addon, metadata: {name: waiting}, spec: {catalog: multus, dependsOn: [absent]}}`)

	bed.Patch(testbed.PolicyName, &v1alpha1.TrustPolicy{}, "spec: {quarantine: true}")
	bed.Must(bed.Node("node-2").Machine.Extend(4, [32]byte{1}))
	bed.WaitVerdict("node-2", v1alpha1.Untrusted)
	bed.Must(bed.Node("node-3").Reboot(t.Context(), sampleboot.NoEventLog))
	return []string{
		"PlinthVaultFewHolders", "PlinthAddonNotReady", "PlinthNodeUntrusted", "PlinthEvidenceRefused",
		"PlinthEvictionsBlocked", "PlinthQuarantineIncomplete", "PlinthAgentProblem",
	}
}

var (
	selector    = regexp.MustCompile(`(plinth_\w+(?:\{.*?\})?)`)
	choice      = regexp.MustCompile(`=~"(.*?)"`)
	grouping    = regexp.MustCompile(`by \((.*?)\)`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// exports returns an error unless each selector of an expression, with each value that it lists, matches
// a series, and some selector has each label that the expression groups by. A misspelt alert is
// otherwise just silent.
func (p prometheus) exports(expr string) error {
	selectors := captures(selector, expr)
	if selectors == nil {
		return fmt.Errorf("%s reads none of Plinth's metrics", expr)
	}
	var errs []error
	for _, s := range selectors {
		errs = append(errs, p.gives(s))
		for _, values := range captures(choice, s) {
			for value := range strings.SplitSeq(values, "|") {
				errs = append(errs, p.gives(strings.Replace(s, values, value, 1)))
			}
		}
	}
	for _, labels := range captures(grouping, expr) {
		for label := range strings.SplitSeq(labels, ", ") {
			errs = append(errs, p.gives(fmt.Sprintf(`count by (%s) (%s) and on (%[1]s) {%[1]s!=""}`, label, strings.Join(selectors, " or "))))
		}
	}
	return errors.Join(errs...)
}
