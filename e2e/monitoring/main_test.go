// Package monitoring tests the chart's alerts, dashboard and monitors.
package monitoring

import (
	"os"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	chartDir      = "../../deploy/plinth"
	rulesFile     = chartDir + "/files/monitoring/rules.yaml"
	dashboardFile = chartDir + "/files/monitoring/dashboard.json"
	manualFile    = "../../docs/monitoring.md"
)

type ruleFile struct {
	Groups []struct {
		Name  string  `json:"name"`
		Rules []alert `json:"rules"`
	} `json:"groups"`
}

type alert struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

func (f ruleFile) alerts() (alerts []alert) {
	for _, group := range f.Groups {
		alerts = append(alerts, group.Rules...)
	}
	return alerts
}

type dashboard struct {
	Templating struct{ List []struct{ Name, Type string } }
	Panels     []struct {
		Title, Type string
		Datasource  struct{ UID string }
		Targets     []struct{ Expr, LegendFormat string }
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
