package testbed

import (
	"context"
	"os"
	"sync"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
)

// Shared is one testbed for the tests of a package. The first test that asks for it starts it.
//
//	var shared = testbed.Shared{Options: testbed.Options{Nodes: testbed.Nodes(3)}}
//
//	func TestMain(m *testing.M) { shared.Main(m) }
//
//	func TestReboot(t *testing.T) {
//		bed := shared.For(t)
//		bed.Must(bed.Node("node-1").Reboot(t.Context(), sampleboot.CmdlineChanged))
//		bed.WaitVerdict("node-1", v1alpha1.Untrusted)
//	}
type Shared struct {
	Options Options
	// Setup, if set, runs once the testbed is ready and before any test gets it.
	Setup func(context.Context, *Testbed) error

	once sync.Once
	bed  *Testbed
	err  error
}

// Main runs the tests, stops the testbed and exits.
func (s *Shared) Main(m *testing.M) {
	code := m.Run()
	if s.bed != nil {
		s.bed.Stop()
	}
	os.Exit(code)
}

// For returns the testbed, with helpers that fail t.
func (s *Shared) For(t testing.TB) *Test {
	t.Helper()
	s.once.Do(func() {
		ctx := context.WithoutCancel(t.Context())
		if s.bed, s.err = Start(ctx, s.Options); s.err == nil && s.Setup != nil {
			s.err = s.Setup(ctx, s.bed)
		}
	})
	if s.err != nil {
		t.Fatalf("starting the testbed: %v", s.err)
	}
	return s.bed.For(t)
}

// New starts a testbed that ends with t.
func New(t testing.TB, options Options) *Test {
	t.Helper()
	bed, err := Start(t.Context(), options)
	if err != nil {
		t.Fatalf("starting the testbed: %v", err)
	}
	t.Cleanup(bed.Stop)
	return bed.For(t)
}

// For adds helpers that fail t, and shows what the programs logged during t if it fails.
func (bed *Testbed) For(t testing.TB) *Test {
	t.Helper()
	test := &Test{Testbed: bed, t: t}
	test.Must(checkout.DependOnSources())
	before := bed.logSizes()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(bed.logsSince(before))
		}
	})
	return test
}
