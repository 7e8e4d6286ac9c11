package applier

import (
	"context"
	"testing"
)

func TestAQueueHoldsEachTargetOnce(t *testing.T) {
	const targets = 10
	loop := NewLoop("test", 1, func(context.Context, int) (*Pass, error) { return nil, nil })
	defer loop.queue.ShutDown()
	for event := range 100_000 {
		loop.Enqueue(event % targets)
	}
	if queued := loop.queue.Len(); queued != targets {
		t.Errorf("it holds %d, want %d", queued, targets)
	}
}
