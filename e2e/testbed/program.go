package testbed

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/process"
)

// scraper keeps no connection, since a program may be killed between two requests.
var scraper = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 20 * time.Second}

// Program is an agent or an aggregator. Its addresses and its log last across restarts.
type Program struct {
	// Name names its log and its folder.
	Name string
	// MetricsAddress serves /metrics, /healthz and /readyz.
	MetricsAddress string

	bed *Testbed
	// mu guards the rest.
	mu      sync.Mutex
	process *process.Process
	// identity is who the running process is, and issued is when its tokens were written.
	identity identity
	issued   time.Time
}

// identity is a ServiceAccount of Plinth's namespace, and the pod that its tokens are bound to, if any.
type identity struct {
	account, pod string
	// audiences maps each token's file to its audience. None means the API server.
	audiences map[string][]string
}

const apiTokenFile = "api-token"

func (p *Program) file(name string) string {
	return filepath.Join(p.bed.Dir, "programs", p.Name, name)
}

// Kubeconfig returns the file by which the program reaches the API server, once it has been started.
func (p *Program) Kubeconfig() string { return p.file("kubeconfig") }

// start does nothing if the program runs. The caller holds mu.
func (p *Program) start(ctx context.Context, source checkout.Program, who identity, flags []string) error {
	if p.process.Running() {
		return nil
	}
	if err := p.bed.life.Err(); err != nil {
		return fmt.Errorf("the testbed has been stopped: %w", err)
	}
	program, err := source.Build(ctx)
	if err != nil {
		return err
	}
	config := p.bed.TokenConfig("")
	config.BearerTokenFile = p.file(apiTokenFile)
	if err := controlplane.WriteKubeconfig(p.Kubeconfig(), config); err != nil {
		return err
	}
	p.identity = who
	if err := p.writeTokens(ctx); err != nil {
		return err
	}
	usual := []string{"--kubeconfig", p.Kubeconfig(), "--namespace", Namespace, "--metrics-address", p.MetricsAddress}
	p.process, err = process.Start(p.LogFile(), program, append(usual, flags...)...)
	return err
}

// writeTokens replaces each file whole, as a kubelet does.
func (p *Program) writeTokens(ctx context.Context) error {
	for file, audiences := range p.identity.audiences {
		token, err := p.bed.Token(ctx, Namespace, p.identity.account, p.identity.pod, audiences...)
		if err != nil {
			return err
		}
		if err := os.WriteFile(p.file(file+".new"), []byte(token), 0o600); err != nil {
			return err
		}
		if err := os.Rename(p.file(file+".new"), p.file(file)); err != nil {
			return err
		}
	}
	p.issued = time.Now().Round(0) // The wall clock, which runs on while a laptop sleeps.
	return nil
}

func (p *Program) renewTokens(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.process.Running() || time.Since(p.issued) < controlplane.TokenLifetime/2 {
		return nil
	}
	return p.writeTokens(ctx)
}

func (p *Program) current() *process.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.process
}

// Running reports whether the program runs.
func (p *Program) Running() bool { return p.current().Running() }

// Kill ends the program with SIGKILL, and returns once it is gone.
func (p *Program) Kill() { p.current().Kill() }

// Terminate ends the program with SIGTERM, and returns an error unless it exits with 0.
func (p *Program) Terminate() error { return p.current().Terminate() }

// Freeze halts the program with its connections open, until Thaw.
func (p *Program) Freeze() { p.current().Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Program) Thaw() { p.current().Signal(syscall.SIGCONT) }

// RSS returns the program's resident memory, in bytes.
func (p *Program) RSS() (int64, error) {
	if !p.Running() {
		return 0, fmt.Errorf("%s is not running", p.Name)
	}
	return p.current().RSS()
}

// LogFile returns the file that takes the program's output.
func (p *Program) LogFile() string { return p.bed.LogFile(p.Name) }

// Log returns all that the program has printed.
func (p *Program) Log() (string, error) {
	log, err := os.ReadFile(p.LogFile())
	return string(log), err
}

// Get returns one page of MetricsAddress, such as /metrics or /readyz. Any status but 200 is an error.
func (p *Program) Get(ctx context.Context, path string) ([]byte, error) {
	return process.Get(ctx, scraper, "http://"+p.MetricsAddress+path)
}

// Metric returns the sum of a metric's series that have all the labels, each given as name=value. It is 0
// if there is none. For a histogram or a summary, it sums the counts.
func (p *Program) Metric(ctx context.Context, name string, labels ...string) (float64, error) {
	page, err := p.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(page))
	if err != nil {
		return 0, fmt.Errorf("reading the metrics of %s: %w", p.Name, err)
	}
	var sum float64
	for _, series := range families[name].GetMetric() {
		lacks := func(label string) bool {
			return !slices.ContainsFunc(series.GetLabel(), func(pair *dto.LabelPair) bool { return pair.GetName()+"="+pair.GetValue() == label })
		}
		if !slices.ContainsFunc(labels, lacks) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetUntyped().GetValue() +
				float64(series.GetHistogram().GetSampleCount()+series.GetSummary().GetSampleCount())
		}
	}
	return sum, nil
}
