package enrollment

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/text"
)

// Request is an admin's word that a TPM is a node's own. Whatever would undo an earlier word must be
// asked for by name.
type Request struct {
	Node string
	// Key, in canonical form, is the TPM meant. Empty means the one that the node has shown.
	Key v1alpha1.KeyHash
	// Replace revokes the node's earlier TPM.
	Replace bool
	// Move takes the TPM from the node that had it.
	Move bool
	// Reinstate lifts the TPM's revocation.
	Reinstate bool
}

// Approval is what a Request comes to.
type Approval struct {
	Node string           `json:"node"`
	Key  v1alpha1.KeyHash `json:"endorsementKey"`
	// Changed is false if all was so already.
	Changed bool `json:"changed"`
	// Ahead is true if the node has yet to prove that it holds the key.
	Ahead bool `json:"ahead,omitempty"`
	// Retired is the earlier key, now revoked.
	Retired    v1alpha1.KeyHash               `json:"retired,omitempty"`
	MovedFrom  []string                       `json:"movedFrom,omitempty"`
	Reinstated bool                           `json:"reinstated,omitempty"`
	Tags       map[string]v1alpha1.LabelValue `json:"tags,omitempty"`
}

// plan decides what a request comes to, or refuses it.
func (l *Ledger) plan(request Request, r record) (*Approval, error) {
	node, key := request.Node, cmp.Or(request.Key, r.shown, r.pinned)
	a := &Approval{Node: node, Key: key, Ahead: key != r.shown, MovedFrom: l.otherHolders(key, node), Reinstated: l.revoked[key]}
	if r.pinned != key {
		a.Retired = r.pinned
	}
	// A swap can be approved before it is made, while the node still shows the TPM that will go.
	swapAhead := request.Replace && (r.shown == r.pinned || l.revoked[r.shown])
	switch {
	case key == "":
		return nil, refuse("%s has shown no TPM: `plinth explain node %[1]s` says why, or approve one ahead with --key", node)
	case a.Ahead && r.shown != "" && !swapAhead:
		return nil, refuse("%s holds the TPM with key %s, not %s", node, r.shown, key)
	case a.Reinstated && !request.Reinstate:
		return nil, refuse("the TPM of %s (key %s) is revoked: if it is safe again, add --reinstate", node, key)
	case len(a.MovedFrom) > 0 && !request.Move:
		return nil, refuse("the TPM of %s (key %s) belongs to %s: if the machine was renamed, add --move --key %[2]s", node, key, text.List(a.MovedFrom))
	case a.Retired != "" && !request.Replace:
		return nil, refuse("%s is pinned to key %s, not %s: if its TPM or motherboard was swapped, add --replace --key %[3]s", node, r.pinned, key)
	}
	a.Changed = r.pinned != key || !r.enrollment.Spec.Approved || a.Reinstated || len(a.MovedFrom) > 0
	return a, nil
}

// Preview returns what a request would come to now, and changes nothing.
func (l *Ledger) Preview(ctx context.Context, request Request) (*Approval, error) {
	r, err := readRecord(ctx, l.cluster, request.Node)
	if err != nil {
		return nil, err
	}
	return l.plan(request, r)
}

// Approve carries a request out. Its steps are in an order that loses no tag and frees no retired key
// if it is cut short, and running it again finishes the job.
func (l *Ledger) Approve(ctx context.Context, request Request) (approval *Approval, err error) {
	// The aggregator makes and writes Enrollments too.
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		r, err := readRecord(ctx, l.cluster, request.Node)
		if err != nil {
			return err
		}
		if approval, err = l.plan(request, r); err != nil {
			return err
		}
		request.Key = approval.Key
		return l.pin(ctx, approval, r.enrollment)
	})
	if err != nil {
		return nil, err
	}
	for _, holder := range approval.MovedFrom {
		if err := kube.For[v1alpha1.Enrollment](l.cluster).Delete(ctx, holder); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("deleting the Enrollment of %s: %w", holder, err)
		}
	}
	if approval.Reinstated {
		if err := kube.For[v1alpha1.Revocation](l.cluster).Delete(ctx, string(approval.Key)); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("deleting the Revocation: %w", err)
		}
	}
	return approval, nil
}

// pin writes the node's Enrollment, which is nil if it has none yet.
func (l *Ledger) pin(ctx context.Context, a *Approval, enrollment *v1alpha1.Enrollment) error {
	enrollments := kube.For[v1alpha1.Enrollment](l.cluster)
	write := enrollments.Update
	if enrollment == nil {
		enrollment, write = &v1alpha1.Enrollment{ObjectMeta: metav1.ObjectMeta{Name: a.Node}}, enrollments.Create
	}
	a.Tags = map[string]v1alpha1.LabelValue{}
	maps.Copy(a.Tags, enrollment.Spec.Tags)
	for _, holder := range a.MovedFrom {
		old, err := enrollments.Find(ctx, holder)
		if err != nil {
			return err
		} else if old != nil {
			maps.Copy(a.Tags, old.Spec.Tags)
		}
	}
	if !a.Changed {
		return nil
	}
	if a.Retired != "" {
		if _, err := bar(ctx, l.cluster, a.Retired, v1alpha1.RevocationSpec{Node: a.Node, Note: "replaced by " + string(a.Key)}); err != nil {
			return err
		}
	}
	// The key may be kept in Git, in another spelling.
	if enrollment.Spec.EndorsementKey.Canonical() != a.Key {
		enrollment.Spec.EndorsementKey = a.Key
	}
	enrollment.Spec.Approved, enrollment.Spec.Tags = true, a.Tags
	_, err := write(ctx, enrollment)
	return err
}
