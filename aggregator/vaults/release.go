package vaults

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
)

// answerTimeout bounds each of the waits behind an answer: for the API server, and for a quote.
const answerTimeout = 5 * time.Second

// answer releases a server's shares or refuses them, and puts that on record.
func (k *keeper) answer(l *line, ask wire.Ask) {
	release := &wire.Release{Ask: ask}
	p, o := k.planFor(l, ask.ID)
	var refusal error
	if o == nil {
		refusal = reason.Errorf(reason.PodRefused, "that server is not one for %s to unseal", l.node)
	} else if refusal, release.Grant = o.refusal, o.target.Grant; refusal == nil {
		// The plan may be a moment behind these, so they can pass without a new Grant.
		release.Retry = true
		if refusal = k.confirmPod(p.vault, ask.ID, l.node); refusal == nil {
			refusal = l.awaitGrant(&p.vault.Spec)
		}
		if _, now := k.planFor(l, ask.ID); refusal == nil && (now == nil || now.target.Grant != release.Grant) {
			refusal = reason.Errorf(reason.Unavailable, "the VaultUnseal changed while the shares were asked for")
		}
	}
	if refusal != nil {
		release.Refusal = new(unseal.Finding(refusal))
	} else {
		release.Shares, release.Wrapped = p.plain, wire.Wrapped{Envelope: p.envelope, Holder: o.holder}
		release.Revision, release.Last = p.status.Shares.Revision, p.status.Shares.Wrong
	}
	// A failure ends the connection. The shares may have got through all the same, so they count as released.
	_ = l.peer.Send(&wire.ToAgent{Unseal: &wire.UnsealReply{Release: release}})

	switch {
	case p == nil:
		answers.WithLabelValues(string(reason.Of(refusal))).Inc()
	case o == nil:
		// The agent chose this name, so all such refusals count as one.
		if k.isNews(l, wire.TargetID{Namespace: ask.ID.Namespace, VaultUnseal: ask.ID.VaultUnseal}, release) {
			k.audit(p.vault, l.node, fmt.Sprintf("%.280q", ask.ID.Server), refusal)
		}
	case k.isNews(l, ask.ID, release):
		k.audit(p.vault, l.node, ask.ID.Server, refusal)
	}
}

func (k *keeper) planFor(l *line, id wire.TargetID) (*plan, *offer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t, o := k.offered(l, id)
	if t == nil {
		return nil, nil
	}
	return t.plan, o
}

// isNews reports whether an answer is anything but the last refusal over again.
func (k *keeper) isNews(l *line, id wire.TargetID, release *wire.Release) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if release.Refusal == nil {
		delete(l.refused, id)
		return true
	}
	before := l.refused[id]
	l.refused[id] = release.Grant + string(release.Refusal.Reason)
	return l.refused[id] != before
}

// confirmPod asks the API server itself, since a watch can be behind without knowing it.
func (k *keeper) confirmPod(vault *v1alpha1.VaultUnseal, id wire.TargetID, node string) error {
	if vault.Spec.External != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(k.life, answerTimeout)
	defer cancel()
	var pod *corev1.Pod
	var set *appsv1.StatefulSet
	var reads errgroup.Group
	reads.Go(func() (err error) {
		pod, err = k.live.CoreV1().Pods(id.Namespace).Get(ctx, id.Server, metav1.GetOptions{})
		return err
	})
	reads.Go(func() (err error) {
		set, err = k.live.AppsV1().StatefulSets(id.Namespace).Get(ctx, string(vault.Spec.StatefulSet), metav1.GetOptions{})
		return err
	})
	switch err := reads.Wait(); {
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		return reason.Errorf(reason.PodRefused, "confirming the pod: %w", err)
	case err != nil:
		return reason.Errorf(reason.Unavailable, "the API server cannot be asked about the pod")
	case pod.UID != id.Pod || pod.Spec.NodeName != node:
		return reason.Errorf(reason.PodRefused, "the pod has been replaced")
	}
	return unseal.CheckPod(set, pod)
}

// awaitGrant says why this connection may not be sent a secret now. If all that it lacks is a recent
// quote, it gets the time to make one.
func (l *line) awaitGrant(spec *v1alpha1.VaultUnsealSpec) error {
	check := func() error { return unseal.Grants(spec, standingOf(l.node, l.peer.Standing())) }
	err := check()
	if reason.Of(err) == reason.EvidenceNotFresh {
		l.peer.Requote()
	}
	for end := time.Now().Add(answerTimeout); reason.Of(err) == reason.EvidenceNotFresh && time.Now().Before(end); err = check() {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}
