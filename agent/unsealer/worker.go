package unsealer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/vault"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// Nothing announces that Vault listens, so its port is tried this often for this long after it starts.
	knockEvery, knockFor       = 2 * time.Millisecond, 30 * time.Second
	slowKnockEvery, slowKnocks = 100 * time.Millisecond, 10 * time.Minute
	minInterval                = 100 * time.Millisecond
	// settle is how long the kubelet gets to show that what looks like a seal was a restart.
	settle = 2 * time.Second
	// A raft follower gets joinLimit to unseal, and is sent the shares again only after joinRetry.
	joinLimit, joinRetry = 30 * time.Second, 5 * time.Minute
	// rejectedRetry is for shares that Vault rejected. New shares or a new container are tried at once.
	rejectedRetry = 10 * time.Minute
)

// worker looks after one server.
type worker struct {
	*Unsealer
	ctx  context.Context
	stop context.CancelFunc
	wake chan struct{}
	log  *slog.Logger
	// way does not change.
	way wire.Target

	// Unsealer.mu guards these.
	target wire.Target
	purse  purse
	report wire.VaultReport

	// Only the worker's goroutine uses the rest.
	client *vault.Client
	run    run
	// wrong names the shares of the revision wrongIn that were found so.
	wrong   []string
	wrongIn string
}

// site is one run of a server: a new container is another.
type site struct {
	address, container string
	running            bool
}

// run is what is known of one site.
type run struct {
	site
	resume int64
	// The times since when its port has been closed, it has been held, and it has been joining.
	closed, held, joining time.Time
	// fetched says that the shares were asked for ahead of need.
	fetched bool
	// contributed is the nonce of the round that has all of our too few shares.
	contributed string
	// failure is why the last attempt failed. There is no other before retry.
	failure error
	retry   time.Time
	pause   backoff
}

// startWorker is called with u.mu held.
func (u *Unsealer) startWorker(target wire.Target) *worker {
	w := &worker{
		Unsealer: u, wake: make(chan struct{}, 1), way: wayOf(target), target: target,
		log: u.options.Log.With("vaultUnseal", target.ID.Owner(), "server", target.ID.Server),
	}
	w.ctx, w.stop = context.WithCancel(u.life)
	go w.loop()
	return w
}

func (w *worker) loop() {
	defer w.enter(run{})
	timer := time.NewTimer(0)
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-w.wake:
		case <-timer.C:
		}
		target, at := w.locate()
		if at != w.run.site || target.Resume != w.run.resume {
			restarted := w.run.container != "" && at.container != w.run.container
			if w.enter(run{site: at, resume: target.Resume}); restarted {
				w.fetchAhead()
			}
		}
		state, soon, why := w.step(target)
		if w.ctx.Err() == nil {
			w.tell(state, why)
		}
		timer.Reset(cmp.Or(soon, max(target.Interval, minInterval)))
	}
}

func (w *worker) enter(next run) {
	if w.client != nil {
		w.client.Close()
	}
	w.client, w.run = nil, next
}

// locate finds the server. A pod's address is from this node's own watch, never the aggregator's word.
func (w *worker) locate() (wire.Target, site) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := w.way.ID
	if id.Pod == "" {
		return w.target, site{address: id.Server, running: true}
	}
	var at site
	if pod := w.pods[id.Pod]; pod != nil && pod.Namespace == id.Namespace && pod.Name == id.Server {
		ip, err := netip.ParseAddr(pod.Status.PodIP)
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == w.way.Container && err == nil {
				at = site{address: w.way.Address(ip), container: status.ContainerID, running: status.State.Running != nil}
			}
		}
	}
	return w.target, at
}

var (
	errNotRunning   = reason.Errorf(reason.VaultStarting, "Vault's container is not running")
	errNotListening = reason.Errorf(reason.VaultStarting, "Vault is not listening")
)

// step looks at the server and does what it needs. It says why that is not unsealed, and how soon to
// look again if that is sooner than usual.
func (w *worker) step(target wire.Target) (state v1alpha1.SealState, soon time.Duration, why error) {
	if !w.run.running {
		w.fetchAhead()
		return v1alpha1.StateUnknown, 0, errNotRunning
	}
	seal, err := w.look()
	if reason.Of(err) == reason.VaultStarting && w.way.ID.Pod != "" {
		w.fetchAhead()
		w.run.closed, w.run.held = cmp.Or(w.run.closed, time.Now()), time.Time{}
		if waited := time.Since(w.run.closed); waited < knockFor {
			soon = knockEvery
		} else if waited < slowKnocks {
			soon = slowKnockEvery
		}
		return v1alpha1.StateUnknown, soon, err
	}
	if w.run.closed = (time.Time{}); err != nil {
		return v1alpha1.StateUnknown, 0, err
	}
	if seal.Sealed {
		if soon, why = w.sealed(target, seal); why != nil {
			return v1alpha1.StateSealed, soon, why
		}
	}
	w.run = run{site: w.run.site, resume: w.run.resume}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.purse.drop()
	if w.run.container != "" {
		w.seen[w.way.ID] = v1alpha1.SeenUnsealed{ContainerID: w.run.container, Resume: target.Resume}
	}
	return v1alpha1.StateUnsealed, 0, nil
}

func (w *worker) look() (seal *vault.Seal, err error) {
	if w.client == nil {
		if strings.HasPrefix(w.run.address, "https://") == w.way.PlainHTTP {
			return nil, reason.Errorf(reason.PlainHTTP, "the address does not agree with tls.disabled")
		}
		if w.client, err = vault.New(w.run.address, vault.TLS(w.way.TLS)); err != nil {
			return nil, err
		}
	}
	if !w.run.closed.IsZero() && !w.client.Knock(w.ctx) {
		return nil, errNotListening
	}
	return w.client.Seal(w.ctx)
}

// fetchAhead asks for the shares while Vault starts, which hides the aggregator's checks and the TPM's
// work. It does so once a container, so a Vault that never starts does not keep them in memory.
func (w *worker) fetchAhead() {
	if !w.run.fetched {
		loan, _ := w.borrow() // a refusal is told when it matters
		loan.set.Erase()
		w.run.fetched = true
	}
}

// sealed deals with a sealed server, and returns no error if that is unsealed now.
func (w *worker) sealed(target wire.Target, seal *vault.Seal) (soon time.Duration, why error) {
	now, r := time.Now(), &w.run
	if err := seal.Obstacle(); err != nil {
		if reason.Of(err) != reason.NotInitialized {
			w.dropShares()
		}
		return 0, err
	}
	switch {
	case w.isHeld(target):
		if r.held = cmp.Or(r.held, now); now.Sub(r.held) < settle {
			return 0, reason.Errorf(reason.VaultStarting, "Vault is sealed: waiting to see whether its container has restarted")
		}
		w.dropShares()
		return 0, reason.Errorf(reason.HeldSealed, "Vault was sealed while it ran, and stays so until its container restarts or `plinth unseal resume %s -n %s`",
			w.way.ID.VaultUnseal, w.way.ID.Namespace)
	case now.Sub(r.joining) < joinLimit:
		return minInterval, errJoining
	case now.Sub(r.joining) < joinRetry:
		return 0, reason.Errorf(reason.RaftJoinStuck, "Vault took the shares and has not joined its raft cluster: see its log, and whether the leader reaches its cluster address")
	case r.contributed != "" && r.contributed == seal.Nonce:
		return 0, tooFew(seal)
	case now.Before(r.retry):
		return 0, r.failure
	}
	return w.attempt(seal)
}

var errJoining = reason.Errorf(reason.RaftJoining, "Vault took the shares and is joining its raft cluster")

func tooFew(seal *vault.Seal) error {
	return reason.Errorf(reason.TooFewShares, "Vault has %d of the %d shares that it needs, all of Plinth's among them: enter the rest, or store more", seal.Progress, seal.T)
}

// isHeld reports whether this very container was unsealed, and nobody has said to resume since.
func (w *worker) isHeld(target wire.Target) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	holds := func(seen v1alpha1.SeenUnsealed) bool {
		return seen.ContainerID != "" && seen.ContainerID == w.run.container && seen.Resume >= target.Resume
	}
	return target.Hold && (holds(w.seen[w.way.ID]) || holds(target.SeenUnsealed))
}

func (w *worker) attempt(seal *vault.Seal) (soon time.Duration, why error) {
	loan, err := w.borrow()
	if err != nil {
		return 0, err
	}
	defer loan.set.Erase()
	result, err := w.client.Unseal(loan.ctx, seal, loan.set)
	r := &w.run
	switch {
	case err != nil && loan.ctx.Err() != nil:
		return minInterval, errAwaiting
	case reason.Of(err) == reason.SharesRejected:
		r.failure, r.retry = err, time.Now().Add(rejectedRetry)
		w.dropShares()
		return 0, err
	case err != nil:
		pause := r.pause.next()
		r.failure, r.retry = err, time.Now().Add(pause)
		return min(pause, time.Second), err
	}
	w.dropShares()
	switch {
	case result.Joining:
		r.joining = time.Now()
		return minInterval, errJoining
	case result.Seal.Sealed:
		r.contributed = result.Seal.Nonce
		return 0, tooFew(result.Seal)
	}
	w.log.Info("unsealed Vault", "wrongShares", len(result.Wrong))
	w.wrong, w.wrongIn = nil, loan.revision
	for _, name := range result.Wrong[:min(len(result.Wrong), wire.MaxWrong)] {
		w.wrong = append(w.wrong, text.Line(name, wire.MaxShareName))
	}
	return 0, nil
}

// tell reports how the server stands, and logs what is new.
func (w *worker) tell(state v1alpha1.SealState, why error) {
	finding := v1alpha1.Finding{Reason: reason.Unsealed}
	if why != nil {
		finding = v1alpha1.Finding{Reason: reason.Of(why), Message: text.Line(why.Error(), v1alpha1.MaxMessage)}
	}
	w.mu.Lock()
	before := w.report
	w.report = wire.VaultReport{ID: w.way.ID, State: state, Finding: finding, SeenUnsealed: w.seen[w.way.ID], Wrong: w.wrong, WrongIn: w.wrongIn}
	same := before.State == state && before.Finding == finding && before.SeenUnsealed == w.report.SeenUnsealed && before.WrongIn == w.wrongIn
	w.mu.Unlock()
	if same {
		return
	}
	signal(w.news)
	switch {
	case why == nil, finding.Reason == before.Reason, errors.Is(why, errAwaiting):
	case finding.Reason == reason.VaultStarting, finding.Reason == reason.RaftJoining:
		w.log.Debug("Vault is not unsealed yet", "reason", finding.Reason, "message", finding.Message)
	default:
		w.log.Warn("Vault cannot be unsealed", "reason", finding.Reason, "message", finding.Message)
	}
	if errors.Is(why, errAggregatorDown) {
		w.options.Warn(reason.AggregatorDown, w.way.ID.Server+" of the VaultUnseal "+w.way.ID.Owner()+" stays sealed: "+finding.Message)
	}
}
