package monitoring

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

// object has what these tests read of any of the chart's objects.
type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Data     map[string]string
	Spec     struct {
		ruleFile
		Selector            metav1.LabelSelector
		Template            corev1.PodTemplateSpec
		PodMetricsEndpoints []struct {
			Port, Interval string
			HonorLabels    bool
		}
	}
}

// render returns the workloads and the objects for monitoring, by KIND/NAME.
func render(t *testing.T, values string) (map[string]object, error) {
	t.Helper()
	chart, err := loader.Load(chartDir)
	if err != nil {
		t.Fatal(err)
	}
	top, err := util.ToRenderValues(chart, parse[map[string]any](t, values), common.ReleaseOptions{Name: "plinth", Namespace: "trust"}, nil)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(chart, top)
	objects := map[string]object{}
	for name, content := range files {
		for _, manifest := range releaseutil.SplitManifests(content) {
			if strings.Contains(name, "/monitoring") || strings.Contains(manifest, "apiVersion: apps/v1\n") {
				o := parse[object](t, manifest)
				objects[o.Kind+"/"+o.Metadata.Name] = o
			}
		}
	}
	return objects, err
}

func mustRender(t *testing.T, values string) map[string]object {
	t.Helper()
	objects, err := render(t, values)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func documentedValues(t *testing.T) string {
	_, rest, _ := strings.Cut(read(t, manualFile), "```yaml\n")
	values, _, _ := strings.Cut(rest, "```")
	return values
}

func TestValuesChooseTheObjects(t *testing.T) {
	for values, want := range map[string][]string{
		"{}": nil,
		"monitoring: {podMonitors: {enabled: true}}": {"PodMonitor/plinth-aggregator"},
		documentedValues(t):                          {"ConfigMap/plinth-dashboard", "PodMonitor/plinth-agent", "PodMonitor/plinth-aggregator", "PrometheusRule/plinth"},
	} {
		objects := mustRender(t, values)
		maps.DeleteFunc(objects, func(_ string, o object) bool { return o.Spec.Template.Labels != nil })
		if diff := cmp.Diff(want, slices.Sorted(maps.Keys(objects))); diff != "" {
			t.Errorf("with %s:\n%s", values, diff)
		}
	}
}

func TestMonitorsFindTheirPods(t *testing.T) {
	objects := mustRender(t, `{agent: {metrics: {exposed: true}}, monitoring: {podMonitors: {enabled: true, interval: 15s, labels: {release: stack}}}}`)
	for name, want := range map[string]string{"plinth-aggregator": "Deployment/plinth-aggregator", "plinth-agent": "DaemonSet/plinth-agent"} {
		monitor := objects["PodMonitor/"+name]
		endpoint := monitor.Spec.PodMetricsEndpoints[0]
		var selected []string
		for key, o := range objects {
			if labels.SelectorFromSet(monitor.Spec.Selector.MatchLabels).Matches(labels.Set(o.Spec.Template.Labels)) &&
				slices.ContainsFunc(o.Spec.Template.Spec.Containers[0].Ports, func(p corev1.ContainerPort) bool { return p.Name == endpoint.Port }) {
				selected = append(selected, key)
			}
		}
		if !slices.Equal(selected, []string{want}) {
			t.Errorf("%s scrapes %v", name, selected)
		}
		if monitor.Metadata.Labels["release"] != "stack" || endpoint.Interval != "15s" || endpoint.HonorLabels != (name == "plinth-aggregator") {
			t.Errorf("%s has the labels %v and the endpoint %+v", name, monitor.Metadata.Labels, endpoint)
		}
	}
}

func TestRulesTakeLabelsAndLinks(t *testing.T) {
	rule := mustRender(t, `monitoring: {rules: {enabled: true, labels: {release: stack}, alertLabels: {team: "a: b"},
  disabled: [PlinthAgentProblem, PlinthAgentDisconnected], runbookURL: "https://docs.example.com/monitoring"}}`)["PrometheusRule/plinth"]
	want := slices.DeleteFunc(parse[ruleFile](t, read(t, rulesFile)).alerts(), func(a alert) bool { return strings.HasPrefix(a.Alert, "PlinthAgent") })
	for _, a := range want {
		a.Labels["team"] = "a: b"
		a.Annotations["runbook_url"] = "https://docs.example.com/monitoring#" + strings.ToLower(a.Alert)
	}
	if diff := cmp.Diff(want, rule.Spec.alerts()); diff != "" || rule.Metadata.Labels["release"] != "stack" {
		t.Errorf("the rule has the labels %v, and:\n%s", rule.Metadata.Labels, diff)
	}
	rendered, err := yaml.Marshal(rule.Spec.ruleFile)
	file := t.TempDir() + "/rules.yaml"
	if err != nil || os.WriteFile(file, rendered, 0o600) != nil {
		t.Fatal("cannot save the rules", err)
	}
	promtool(t, "check", "rules", file)

	if _, err := render(t, "monitoring: {rules: {enabled: true, disabled: [PlinthTypo]}}"); err == nil || !strings.Contains(err.Error(), "no alert PlinthTypo") {
		t.Errorf("disabling an unknown alert gave %v", err)
	}
}

func TestDashboardArrivesWhole(t *testing.T) {
	got := mustRender(t, "monitoring: {dashboard: {enabled: true, namespace: grafana, annotations: {grafana_folder: Security}}}")["ConfigMap/plinth-dashboard"]
	if m := got.Metadata; m.Namespace != "grafana" || m.Labels["grafana_dashboard"] != "1" || m.Annotations["grafana_folder"] != "Security" {
		t.Errorf("the metadata is %+v", m)
	}
	if diff := cmp.Diff(strings.TrimSpace(read(t, dashboardFile)), strings.TrimSpace(got.Data["plinth.json"])); diff != "" {
		t.Error(diff)
	}
}
