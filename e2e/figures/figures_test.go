package figures_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"plinth.dev/plinth/e2e/figures"
)

// result returns a result as the testing package prints it.
func result(metrics map[string]float64) string {
	return testing.BenchmarkResult{N: 1, T: 1234, Extra: metrics}.String() + "\n"
}

func TestParse(t *testing.T) {
	got, err := figures.Parse("goos: linux\npkg: example\n" +
		"BenchmarkFigureQuote-2   \t" + result(map[string]float64{"quote_vs_signature": 1.125, "entries/s": 4e6, "small": 0.002}) +
		"BenchmarkFigureDetect-2   \ta line of the benchmark's own\n" + result(map[string]float64{"detect_p50_ms": 2500}) +
		"--- BENCH: BenchmarkFigureDetect-2\n    detect_test.go:9: 3\t20 samples\nPASS\nok  \texample\t1.2s\n")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string]float64{"quote_vs_signature": 1.125, "small": 0.002, "detect_p50_ms": 2500}, got); diff != "" {
		t.Error(diff)
	}
}

func TestParseRefuses(t *testing.T) {
	for want, output := range map[string]string{
		"no benchmark":   "BenchmarkFigureA\t" + result(nil),
		"two benchmarks": strings.Repeat("BenchmarkFigureA\t"+result(map[string]float64{"ratio": 1}), 2),
		"as +Inf":        "BenchmarkFigureA\t1\t+Inf ratio\n",
	} {
		if _, err := figures.Parse(output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("BenchmarkFigureA\t" + result(map[string]float64{"ratio": 1}))
	f.Fuzz(func(t *testing.T, output string) {
		if found, err := figures.Parse(output); err == nil && len(found) == 0 {
			t.Error("neither a figure nor an error")
		}
	})
}
