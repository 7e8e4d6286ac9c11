package loop

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Worker is a loop that comes and goes with one object, and holds up no other when it is slow.
type Worker struct{ kicks chan struct{} }

// NewWorker returns a worker that does nothing until Run.
func NewWorker() *Worker { return &Worker{kicks: make(chan struct{}, 1)} }

// Kick asks for a pass. It never blocks, and kicks in the meantime share the pass.
func (w *Worker) Kick() {
	select {
	case w.kicks <- struct{}{}:
	default:
	}
}

// Run runs pass at once, on each Kick, when it asks to be and after it fails, until ctx ends. It leaves
// gap between two passes.
func (w *Worker) Run(ctx context.Context, gap time.Duration, pass Pass) {
	for retries := Backoff[struct{}](); ctx.Err() == nil; {
		again, err := pass(ctx)
		if err == nil {
			retries.Forget(struct{}{})
		} else if again = retries.When(struct{}{}); retries.NumRequeues(struct{}{}) == 3 && ctx.Err() == nil {
			// Once for each spell of failures that outlasts a race with another writer.
			log.FromContext(ctx).Error(err, "Retrying")
		}
		var due <-chan time.Time
		if again > 0 {
			due = time.After(again)
		}
		time.Sleep(gap)
		select {
		case <-ctx.Done():
		case <-w.kicks:
		case <-due:
		}
	}
}
