package kube

import "golang.org/x/sync/errgroup"

// workers keeps an API server busy without crowding out its other clients.
const workers = 16

// Each calls do for several items at a time, and returns the results in the items' order.
func Each[Item, Result any](items []Item, do func(Item) Result) []Result {
	results := make([]Result, len(items))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, item := range items {
		group.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = group.Wait() // Failures are among the results.
	return results
}
