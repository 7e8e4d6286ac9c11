package enrollment

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
)

// Revoked is a TPM that is barred under any node's name.
type Revoked struct {
	// Node is empty if no Enrollment names the key.
	Node string           `json:"node,omitempty"`
	Key  v1alpha1.KeyHash `json:"endorsementKey"`
	// Changed is false if it was revoked already.
	Changed bool `json:"changed"`
	// Other is a TPM that the node shows in place of the revoked one. It is not revoked.
	Other v1alpha1.KeyHash `json:"other,omitempty"`
}

// RevokeNode revokes the TPM that a node is pinned to.
func RevokeNode(ctx context.Context, cluster *kube.Cluster, node, note string) (*Revoked, error) {
	r, err := readRecord(ctx, cluster, node)
	switch {
	case err != nil:
		return nil, err
	case r.pinned == "" && r.shown != "":
		// It may be another node's, which the admin did not name.
		return nil, refuse("%s has no Enrollment: to revoke the TPM that it shows, pass --key %s", node, r.shown)
	case r.pinned == "":
		return nil, refuse("%s has no Enrollment and has shown no TPM: check the name, or pass --key", node)
	}
	revoked := &Revoked{Node: node, Key: r.pinned}
	if r.shown != r.pinned {
		revoked.Other = r.shown
	}
	revoked.Changed, err = bar(ctx, cluster, r.pinned, v1alpha1.RevocationSpec{Node: node, Note: note})
	return revoked, err
}

// RevokeKey revokes a TPM, whether or not any node has shown it.
func RevokeKey(ctx context.Context, cluster *kube.Cluster, key v1alpha1.KeyHash, note string) (*Revoked, error) {
	revoked := &Revoked{Key: key}
	// The node's name is only for the record, so not finding it out must not hold the revocation up.
	if ledger, err := Open(ctx, cluster); err == nil && len(ledger.holders[key]) > 0 {
		revoked.Node = ledger.holders[key][0]
	}
	var err error
	revoked.Changed, err = bar(ctx, cluster, key, v1alpha1.RevocationSpec{Node: revoked.Node, Note: note})
	return revoked, err
}

// bar makes a Revocation, and reports whether there was none before.
func bar(ctx context.Context, cluster *kube.Cluster, key v1alpha1.KeyHash, spec v1alpha1.RevocationSpec) (bool, error) {
	_, err := kube.For[v1alpha1.Revocation](cluster).Create(ctx, &v1alpha1.Revocation{ObjectMeta: metav1.ObjectMeta{Name: string(key)}, Spec: spec})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return false, fmt.Errorf("revoking key %s: %w", key.Short(), err)
	}
	return err == nil, nil
}
