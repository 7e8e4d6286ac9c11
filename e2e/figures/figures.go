// Package figures gathers the figures that benchmarks report.
package figures

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Parse returns the figures in the output of `go test -bench`, by name. A figure is a metric whose
// unit is a name such as quote_vs_signature, and not a rate such as ns/op.
func Parse(output string) (map[string]float64, error) {
	found := map[string]float64{}
	for line := range strings.Lines(output) {
		// A result is NAME, ITERATIONS, and then VALUE UNIT pairs, with tabs between. What a benchmark
		// prints itself comes after the name, and pushes the rest to a line of its own.
		cells := strings.Split(strings.TrimSpace(line), "\t")
		if strings.HasPrefix(cells[0], "Benchmark") {
			cells = cells[1:]
		}
		if len(cells) < 2 {
			continue
		}
		if _, err := strconv.Atoi(strings.TrimSpace(cells[0])); err != nil {
			continue
		}
		for _, cell := range cells[1:] {
			text, name, ok := strings.Cut(strings.TrimSpace(cell), " ")
			value, err := strconv.ParseFloat(text, 64)
			if !ok || err != nil || strings.Contains(name, "/") {
				continue
			}
			if _, twice := found[name]; twice {
				return nil, fmt.Errorf("two benchmarks report %s", name)
			}
			if math.IsNaN(value) || math.IsInf(value, 0) {
				return nil, fmt.Errorf("a benchmark reports %s as %s", name, text)
			}
			found[name] = value
		}
	}
	if len(found) == 0 {
		return nil, errors.New("no benchmark reported a figure")
	}
	return found, nil
}
