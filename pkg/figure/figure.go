// Package figure times something against its baseline, for the benchmarks behind `make bench`.
package figure

import (
	"slices"
	"time"
)

// Ratio returns the time that subject takes over the time that baseline takes, for calls of well under a
// second. They alternate in short batches and the median batch counts, so other load hits both alike.
func Ratio(subject, baseline func()) float64 {
	const batches, calls = 101, 20
	elapsed := func(f func()) float64 {
		start := time.Now()
		for range calls {
			f()
		}
		return float64(time.Since(start))
	}
	ratios := make([]float64, batches)
	for i := range ratios {
		ratios[i] = elapsed(subject) / elapsed(baseline)
	}
	slices.Sort(ratios)
	return ratios[batches/2]
}
