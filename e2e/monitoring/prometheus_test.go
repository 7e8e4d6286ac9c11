package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/tools"
)

// prometheus is a real server with Plinth's rules. It labels series as the chart's PodMonitors would have it.
type prometheus struct {
	ctx     context.Context
	address string
}

func startPrometheus(t *testing.T, bed *testbed.Test, nodes ...string) prometheus {
	t.Helper()
	program, err := tools.Prometheus.Path(t.Context())
	bed.Must(err)
	rules, err := filepath.Abs(rulesFile)
	bed.Must(err)
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
- job_name: aggregator
  honor_labels: true
  static_configs: [{targets: [%q]}]
- job_name: agent
  static_configs:
`, rules, bed.Aggregator.MetricsAddress)
	for _, node := range nodes {
		config += fmt.Sprintf("  - {targets: [%q], labels: {node: %s}}\n", bed.Node(node).Agent.MetricsAddress, node)
	}
	dir := t.TempDir()
	bed.Must(os.WriteFile(dir+"/config.yaml", []byte(config), 0o600))
	p := prometheus{ctx: t.Context()}
	p.address, err = bed.Ports.Reserve()
	bed.Must(err)
	server, err := process.Start(bed.LogFile("prometheus"), program,
		"--config.file", dir+"/config.yaml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", p.address)
	bed.Must(err)
	t.Cleanup(server.Kill)
	bed.Must(server.Await(t.Context(), func(context.Context) error {
		up, err := p.query("up == 1")
		if err == nil && len(up) != 1+len(nodes) {
			err = fmt.Errorf("it has scraped only %v", up)
		}
		return err
	}))
	return p
}

// query returns the labels of each series that an expression gives now.
func (p prometheus) query(expr string) (series []map[string]string, err error) {
	body, err := process.Get(p.ctx, http.DefaultClient, "http://"+p.address+"/api/v1/query?query="+url.QueryEscape(expr))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	err = json.Unmarshal(body, &answer)
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series, err
}

// gives returns an error unless an expression gives some series, each with all the labels.
func (p prometheus) gives(expr string, labels ...string) error {
	series, err := p.query(expr)
	if err != nil {
		return err
	}
	if len(series) == 0 {
		return fmt.Errorf("%s gives nothing", expr)
	}
	for _, s := range series {
		for _, label := range labels {
			if s[label] == "" {
				return fmt.Errorf("%s gives %v, which has no %s", expr, s, label)
			}
		}
	}
	return nil
}
