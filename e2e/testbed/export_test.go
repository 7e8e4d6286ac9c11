package testbed

import (
	"context"
	"time"
)

// RenewTokensLater does the testbed's round of tokens as if time had passed.
func (bed *Testbed) RenewTokensLater(ctx context.Context, passed time.Duration) {
	for _, program := range bed.programs() {
		program.mu.Lock()
		program.issued = program.issued.Add(-passed)
		program.mu.Unlock()
	}
	bed.renewTokens(ctx)
}
