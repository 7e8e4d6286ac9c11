package vaults

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wrap"
)

// holderIndex finds Nodes by their holder labels.
const holderIndex = "vaultHolder"

func holderLabels(node client.Object) (labels []string) {
	for label := range node.GetLabels() {
		if _, ok := unseal.HeldFor(label); ok {
			labels = append(labels, label)
		}
	}
	return labels
}

// labelsChanged has a label looked at even if its VaultUnseal went while no aggregator ran.
func (k *keeper) labelsChanged(_ context.Context, node client.Object) (requests []reconcile.Request) {
	k.nodeChanged(node.GetName())
	for _, label := range holderLabels(node) {
		vault, _ := unseal.HeldFor(label)
		requests = append(requests, reconcile.Request{NamespacedName: vault})
	}
	return requests
}

// findHolders fills in p.holders, and returns how each of the envelope's stands.
func (p *pass) findHolders() (holders []v1alpha1.ShareHolder) {
	p.holders = map[string]v1alpha1.KeyHash{}
	for _, h := range p.envelope.Holders {
		node, err := p.enrolled(h.Recipient)
		if err == nil {
			p.holders[node] = h.EndorsementKey
			err = p.sound(node)
		}
		holder := v1alpha1.ShareHolder{Node: text.Line(node, 253)}
		if err != nil {
			holder.Lost = unseal.Finding(err).Message
		}
		holders = append(holders, holder)
	}
	return holders
}

// enrolled returns the node that has a recipient's TPM now. That may have a new name.
func (p *pass) enrolled(r wrap.Recipient) (string, error) {
	p.standing(r.Node)
	enrollment := &v1alpha1.Enrollment{}
	if err := p.client.Get(p.ctx, types.NamespacedName{Name: r.Node}, enrollment); err != nil || enrollment.Spec.EndorsementKey.Canonical() != r.EndorsementKey {
		p.seeksNode = true
		var all v1alpha1.EnrollmentList
		if err := p.client.List(p.ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
			return r.Node, fmt.Errorf("listing Enrollments: %w", err)
		}
		enrollment = nil
		for i := range all.Items {
			if all.Items[i].Spec.EndorsementKey.Canonical() == r.EndorsementKey {
				enrollment = &all.Items[i]
			}
		}
	}
	if enrollment == nil {
		return r.Node, fmt.Errorf("the TPM %s is not enrolled", r.EndorsementKey.Short())
	}
	now, err := unseal.Recipient(enrollment)
	if err == nil && !now.Equal(r) {
		err = errors.New("its TPM has another attestation key now")
	}
	return enrollment.Name, err
}

// sound says why a node cannot be counted on. One that is only away for a while can.
func (p *pass) sound(node string) error {
	switch standing := p.standing(node); {
	case standing.Verdict == v1alpha1.Untrusted:
		return fmt.Errorf("%s is Untrusted (%s)", node, standing.Reason)
	case standing.Revoked:
		return fmt.Errorf("the TPM of %s is revoked", node)
	case standing.Reason == reason.NodeGone:
		return fmt.Errorf("there is no Node %s", node)
	}
	return nil
}

// labelHolders puts a VaultUnseal's label on exactly these nodes.
func (k *keeper) labelHolders(ctx context.Context, vault types.NamespacedName, holders map[string]v1alpha1.KeyHash) error {
	label := unseal.HolderLabel(vault)
	var labelled corev1.NodeList
	if err := k.client.List(ctx, &labelled, client.MatchingFields{holderIndex: label}); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	var errs []error
	patch := func(node *corev1.Node, value string) {
		change := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, label, value))
		if err := k.client.Patch(ctx, node, change); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("labelling the Node %s: %w", node.Name, err))
		}
	}
	for i, node := range labelled.Items {
		if holders[node.Name] == "" {
			patch(&labelled.Items[i], "null")
		}
	}
	for name := range holders {
		if node := new(corev1.Node); k.client.Get(ctx, types.NamespacedName{Name: name}, node) == nil && node.Labels[label] != "true" {
			patch(node, `"true"`)
		}
	}
	return errors.Join(errs...)
}
