package unsealer

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/vault"
	"plinth.dev/plinth/pkg/wire"
	"plinth.dev/plinth/pkg/wrap"
)

// These tests play an aggregator that is late or lies, and a Vault that hangs. e2e/vault has the real ones.

const deadline = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newShares() shares.Set { return shares.Set{{Name: "one", Key: bytes.Repeat([]byte{7}, 32)}} }

type rig struct {
	*Connection
	t          *testing.T
	disconnect context.CancelFunc
	asks       chan wire.Ask
	rewraps    chan *wire.Rewrapped
	recipient  wrap.Recipient
}

func newRig(t *testing.T, options Options) *rig {
	t.Helper()
	t.Parallel()
	tpm, err := softtpm.New(nil)
	must(t, err)
	r := &rig{t: t, asks: make(chan wire.Ask, 100), rewraps: make(chan *wire.Rewrapped, 1)}
	r.recipient = wrap.Recipient{EndorsementPublic: tpm.Endorsement().Public, AttestationPublic: tpm.Key().Public}
	r.recipient.EndorsementKey, err = ekcert.KeyHash(r.recipient.EndorsementPublic)
	must(t, err)
	options.Log, options.Metrics = slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	options.Activate = func(_ v1alpha1.KeyHash, credential, seed []byte) ([]byte, error) {
		return tpm.Recover(credential, seed)
	}
	if options.Warn == nil {
		options.Warn = func(reason.Code, string) {}
	}
	u, err := New(t.Context(), options)
	must(t, err)
	var ctx context.Context
	ctx, r.disconnect = context.WithCancel(t.Context())
	r.Connection = u.Connect(ctx, func(m *wire.ToAggregator) error {
		if m.Unseal.Ask != nil {
			r.asks <- *m.Unseal.Ask
		} else if m.Unseal.Rewrapped != nil {
			r.rewraps <- m.Unseal.Rewrapped
		}
		return nil
	})
	r.Verdict(&wire.Verdict{Verdict: v1alpha1.Trusted})
	return r
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(deadline):
		t.Fatalf("no %T came", value)
	}
	return value
}

// until waits for a condition on what the Unsealer's lock guards.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for end := time.Now().Add(deadline); ; time.Sleep(time.Millisecond) {
		r.mu.Lock()
		done := holds()
		r.mu.Unlock()
		if done {
			return
		} else if time.Now().After(end) {
			r.t.Fatalf("still waiting for %s", what)
		}
	}
}

func (r *rig) wantReason(id wire.TargetID, why reason.Code) {
	r.t.Helper()
	r.until(string(why), func() bool { return r.workers[id].report.Reason == why })
}

func (r *rig) assignTargets(targets ...wire.Target) {
	r.Receive(&wire.UnsealReply{Assignment: &wire.Assignment{Targets: targets}})
}

func (r *rig) release(release wire.Release) { r.Receive(&wire.UnsealReply{Release: &release}) }

// starting is a pod that is bound and has no container yet, so its shares wait in memory.
var starting = wire.Target{ID: wire.TargetID{Namespace: "ns", VaultUnseal: "vault", Server: "vault-0", Pod: "uid"}, Container: "vault", PlainHTTP: true}

// mock is a Vault whose threshold is one.
type mock struct {
	target   wire.Target
	unsealed atomic.Bool
	sent     atomic.Int32
}

func newMock(t *testing.T, onShare func(*mock, *http.Request)) *mock {
	m := &mock{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			m.sent.Add(1)
			_ = json.NewDecoder(r.Body).Decode(&struct{}{})
			onShare(m, r)
		}
		_ = json.NewEncoder(w).Encode(vault.Seal{Type: "shamir", StorageType: "raft", Initialized: true, Sealed: !m.unsealed.Load(), T: 1})
	}))
	t.Cleanup(server.Close)
	m.target = wire.Target{ID: wire.TargetID{Namespace: "ns", VaultUnseal: "vault", Server: server.URL}, PlainHTTP: true}
	return m
}

func unseals(m *mock, _ *http.Request) { m.unsealed.Store(true) }

func TestSharesAreErased(t *testing.T) {
	changed := func(change func(*wire.Target)) func(*rig) {
		return func(r *rig) { target := starting; change(&target); r.assignTargets(target) }
	}
	for name, c := range map[string]struct {
		keep  time.Duration
		event func(*rig)
	}{
		"after their time":       {time.Millisecond, func(*rig) {}},
		"when the node is Stale": {time.Hour, func(r *rig) { r.Verdict(&wire.Verdict{Verdict: v1alpha1.Stale}) }},
		"when it is Unmanaged":   {time.Hour, func(r *rig) { r.Verdict(&wire.Verdict{Verdict: v1alpha1.Unmanaged}) }},
		"when the boot changes":  {time.Hour, func(r *rig) { r.BootChanged() }},
		"with the connection":    {time.Hour, func(r *rig) { r.disconnect() }},
		"with the assignment":    {time.Hour, func(r *rig) { r.assignTargets() }},
		"with the grant":         {time.Hour, changed(func(t *wire.Target) { t.Grant = "other" })},
		"for another CA":         {time.Hour, changed(func(t *wire.Target) { t.TLS.CA = []byte("other") })},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{Keep: c.keep})
			r.assignTargets(starting)
			set := newShares()
			r.release(wire.Release{Ask: receive(t, r.asks), Shares: set})
			erased := func() bool { return bytes.Equal(set[0].Key, make([]byte, 32)) }
			r.until("the shares to be kept", func() bool { return c.keep < time.Hour || !erased() })
			c.event(r)
			r.until("the shares to be erased", erased)
		})
	}
}

func TestAReleaseFromBeforeTheBootChangedIsNotUsed(t *testing.T) {
	r, m := newRig(t, Options{}), newMock(t, unseals)
	r.assignTargets(m.target)
	ask, set := receive(t, r.asks), newShares()
	r.BootChanged()
	if r.release(wire.Release{Ask: ask, Shares: set}); set[0].Key[0] != 0 {
		t.Error("the shares were kept")
	}
}

func TestAHungVaultDelaysNoOther(t *testing.T) {
	r, hanging := newRig(t, Options{}), make(chan context.Context, 1)
	hung := newMock(t, func(_ *mock, request *http.Request) {
		hanging <- request.Context()
		<-request.Context().Done()
	})
	healthy := newMock(t, unseals)
	r.assignTargets(hung.target)
	r.release(wire.Release{Ask: receive(t, r.asks), Shares: newShares()})
	call := receive(t, hanging)
	r.assignTargets(hung.target, healthy.target)
	r.release(wire.Release{Ask: receive(t, r.asks), Shares: newShares()})
	if r.wantReason(healthy.target.ID, reason.Unsealed); call.Err() != nil {
		t.Error("the hung call had ended first")
	}
}

func TestAJoiningFollowerIsNotSentTheSharesAgain(t *testing.T) {
	r, m := newRig(t, Options{}), newMock(t, func(*mock, *http.Request) {})
	r.assignTargets(m.target)
	r.release(wire.Release{Ask: receive(t, r.asks), Shares: newShares()})
	r.wantReason(m.target.ID, reason.RaftJoining)
	if m.sent.Load() != 1 || len(r.asks) > 0 {
		t.Errorf("%d shares were sent, and asked for %d times more", m.sent.Load(), len(r.asks))
	}
	late := &worker{Unsealer: r.Unsealer, run: run{joining: time.Now().Add(-joinLimit)}}
	if _, why := late.sealed(m.target, &vault.Seal{Type: "shamir", Initialized: true, Sealed: true, T: 1}); reason.Of(why) != reason.RaftJoinStuck {
		t.Errorf("after the limit: got %v", why)
	}
}

func TestWrappedSharesGoOnlyWhereTheyWereMeantTo(t *testing.T) {
	r, home, elsewhere := newRig(t, Options{}), newMock(t, unseals), newMock(t, unseals)
	envelope, err := wrap.New("ns/vault", newShares(), wrap.Destination{Addresses: []string{home.target.ID.Server}, PlainHTTP: true}, []wrap.Recipient{r.recipient})
	must(t, err)
	for m, want := range map[*mock]reason.Code{elsewhere: reason.UnwrapFailed, home: reason.Unsealed} {
		r.assignTargets(m.target)
		ask := receive(t, r.asks)
		for ask.ID != m.target.ID {
			ask = receive(t, r.asks)
		}
		r.release(wire.Release{Ask: ask, Wrapped: wire.Wrapped{Envelope: envelope.Bytes(), Holder: r.recipient.EndorsementKey}})
		r.wantReason(m.target.ID, want)
	}
	if elsewhere.sent.Load() > 0 {
		t.Error("the aggregator had the shares sent elsewhere")
	}
}

func TestAPodMustBeTheOneThatIsNamed(t *testing.T) {
	r := newRig(t, Options{})
	for name, want := range map[string]string{"vault-0": starting.Address(netip.IPv6Loopback()), "other-0": ""} {
		r.SetPods(map[types.UID]*corev1.Pod{"uid": {
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name},
			Status:     corev1.PodStatus{PodIP: "::1", ContainerStatuses: []corev1.ContainerStatus{{Name: "vault"}}},
		}})
		if _, at := (&worker{Unsealer: r.Unsealer, way: starting}).locate(); at.address != want {
			t.Errorf("%s: got %q, want %q", name, at.address, want)
		}
	}
}

func TestOnlyAnOrderOnTheVaultUnsealIsFilled(t *testing.T) {
	var stored atomic.Pointer[string]
	r := newRig(t, Options{Order: func(context.Context, string, string) (string, error) { return *stored.Load(), nil }})
	envelope, err := wrap.New("ns/vault", newShares(), wrap.Destination{}, []wrap.Recipient{r.recipient})
	must(t, err)
	order := (&wrap.Order{Version: wrap.Version, Envelope: envelope.ID()}).String()
	for _, c := range []struct {
		annotation, namespace string
		filled                bool
	}{{"", "ns", false}, {order + " ", "ns", false}, {order, "tenant", false}, {order, "ns", true}} {
		stored.Store(&c.annotation)
		r.Receive(&wire.UnsealReply{Rewrap: &wire.Rewrap{
			Namespace: c.namespace, VaultUnseal: "vault", Order: wrap.OrderID(order),
			Wrapped: wire.Wrapped{Envelope: envelope.Bytes(), Holder: r.recipient.EndorsementKey},
		}})
		if result := receive(t, r.rewraps); (result.Answer != nil) != c.filled {
			t.Errorf("%+v: got %+v", c, result)
		}
	}
}

func TestAVaultThatWasNeverAssignedIsMentioned(t *testing.T) {
	var warnings []string
	r := newRig(t, Options{Warn: func(_ reason.Code, message string) { warnings = append(warnings, message) }})
	r.SetPods(map[types.UID]*corev1.Pod{"uid": {
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "vault-0"},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "vault", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}},
	}})
	r.disconnect()
	r.until("the end of the connection", func() bool { return r.conn == nil })
	warned := map[types.UID]bool{}
	r.warnOfStrays(warned)
	r.warnOfStrays(warned)
	if len(warnings) != 1 || !strings.Contains(warnings[0], "ns/vault-0") {
		t.Errorf("got %q", warnings)
	}
}
