package marker

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// These tests are about a watch that lags, which a real API server cannot be made to do. e2e/agent has
// the patches checked by the real admission policy.

// stored is a Node in the API server. It checks a patch's version, and only counts those that pass.
type stored struct {
	mu              sync.Mutex
	node            *corev1.Node
	down            bool
	refuseLabels    bool
	calls, lowering int
}

func (s *stored) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *stored) Node(context.Context) (node *corev1.Node, err error) {
	s.with(func() {
		if s.calls, node = s.calls+1, s.node; s.down {
			node, err = nil, errors.New("connection refused")
		}
	})
	return node, err
}

func (s *stored) PatchNode(_ context.Context, patch []byte) (err error) {
	s.with(func() {
		switch s.calls++; {
		case s.down, s.refuseLabels && strings.Contains(string(patch), marks.PlatformPrefix):
			err = errors.New("refused")
		case !strings.Contains(string(patch), `"resourceVersion":"`+s.node.ResourceVersion+`"`):
			err = apierrors.NewConflict(corev1.Resource("nodes"), "node", errors.New("modified"))
		default:
			s.lowering++
			s.node = trustedNode(s.node.ResourceVersion+"0", map[string]string{marks.Trusted: ""})
		}
	})
	return err
}

// play runs a marker that has settled on a node which is Trusted in the boot "old".
func play(t *testing.T, script func(m *Marker, api *stored), wantLowered int) {
	synctest.Test(t, func(t *testing.T) {
		api, events := &stored{node: trustedNode("1", nil)}, 0
		m := &Marker{
			Nodes: api, Node: new(latest.Value[*corev1.Node]), Fingerprint: new(latest.Value[string]), Report: new(latest.Value[*v1alpha1.SelfReported]),
			Taint: unverified, Emit: func(_, _, _ string) { events++ }, Log: slog.New(slog.DiscardHandler),
		}
		m.Node.Set(api.node)
		m.Fingerprint.Set("old")
		go m.Run(t.Context())
		synctest.Wait()
		script(m, api)
		time.Sleep(time.Minute)
		synctest.Wait()
		calls := api.calls
		time.Sleep(time.Hour)
		synctest.Wait()
		if api.lowering != wantLowered || events != wantLowered {
			t.Errorf("%d patches and %d events, want %d", api.lowering, events, wantLowered)
		}
		if api.calls != calls && !api.refuseLabels {
			t.Errorf("%d calls in a steady state", api.calls-calls)
		}
	})
}

func TestChangeLowersOnce(t *testing.T) {
	play(t, func(m *Marker, _ *stored) {
		m.Fingerprint.Set("new")
		synctest.Wait()
		// The watch has yet to show the patch.
		m.Node.Set(trustedNode("1", nil))
	}, 1)
}

func TestWatchThatHasNotShownTheNewVerdict(t *testing.T) {
	play(t, func(m *Marker, api *stored) {
		api.with(func() { api.node = trustedNode("2", map[string]string{marks.Boot: "new"}) })
		m.Fingerprint.Set("new")
	}, 0)
}

func TestWatchThatHasNotShownTheOldVerdict(t *testing.T) {
	play(t, func(m *Marker, _ *stored) {
		m.Node.Set(trustedNode("0", map[string]string{marks.Trusted: ""}))
		m.Fingerprint.Set("new")
	}, 1)
}

func TestVerdictThatLandsAfterTheChange(t *testing.T) {
	play(t, func(m *Marker, api *stored) {
		m.Fingerprint.Set("new")
		synctest.Wait()
		api.with(func() { api.node = trustedNode("3", nil) })
		m.Node.Set(trustedNode("3", nil))
	}, 2)
}

func TestAPIServerThatComesBack(t *testing.T) {
	play(t, func(m *Marker, api *stored) {
		api.with(func() { api.down = true })
		m.Fingerprint.Set("new")
		time.Sleep(10 * time.Minute)
		api.with(func() { api.down = false })
	}, 1)
}

func TestRefusedLabelsDoNotHoldBackTheTaint(t *testing.T) {
	play(t, func(m *Marker, api *stored) {
		api.with(func() { api.refuseLabels = true })
		m.Report.Set(&v1alpha1.SelfReported{Platform: v1alpha1.Platform{SGX: true}})
		synctest.Wait()
		m.Fingerprint.Set("new")
	}, 1)
}
