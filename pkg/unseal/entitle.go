// Package unseal decides what a VaultUnseal means: which nodes and pods may have its shares, where they
// go, and what its status says. It is pure, so the aggregator and the commands come to the same answers.
package unseal

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/wrap"
)

// Node is how a node stands.
type Node struct {
	Name    string
	Verdict v1alpha1.Verdict
	v1alpha1.Finding
	Acceptance v1alpha1.Acceptance
	External   bool
	Fresh      bool
	// Revoked is about its TPM. With no enforcing policy, that does not show in the verdict.
	Revoked bool
}

// Entitled says why a node is not one for the shares, or returns nil. Sending them takes Grants.
func Entitled(spec *v1alpha1.VaultUnsealSpec, node Node) error {
	switch {
	case node.Verdict == v1alpha1.Unmanaged && node.Revoked:
		return reason.Errorf(reason.NodeNotTrusted, "the TPM of %s is revoked: see `plinth explain node %[1]s`", node.Name)
	case node.Verdict == v1alpha1.Unmanaged && spec.RequireTrusted != nil && !*spec.RequireTrusted:
		return nil
	case node.Verdict == v1alpha1.Unmanaged:
		return reason.Errorf(reason.NodeNotTrusted, "%s is Unmanaged: select it with an enforcing TrustPolicy, or set requireTrusted: false", node.Name)
	case node.Verdict != v1alpha1.Trusted:
		return reason.Errorf(reason.NodeNotTrusted, "%s is %s (%s): see `plinth explain node %[1]s`", node.Name, node.Verdict, node.Reason)
	case node.External:
		return reason.Errorf(reason.ExternalVerdict, "%s is Trusted on another verifier's word, which earns no shares", node.Name)
	case !node.Acceptance.Owned():
		return reason.Errorf(reason.TPMNotApproved, "nobody has said that the TPM of %s is that node's own: run `plinth approve %[1]s`", node.Name)
	}
	return nil
}

// Grants says why a node may not be sent a secret at this moment, or returns nil.
func Grants(spec *v1alpha1.VaultUnsealSpec, node Node) error {
	if err := Entitled(spec, node); err != nil || node.Fresh || node.Verdict == v1alpha1.Unmanaged {
		return err
	}
	return reason.Errorf(reason.EvidenceNotFresh, "%s has made no good quote within two intervals", node.Name)
}

// Allowed says why the admin does not let VaultUnseals name an address, or returns nil.
func Allowed(config *v1alpha1.VaultConfig, address v1alpha1.VaultAddress) error {
	service, host := split(string(address))
	if host != "" && slices.ContainsFunc(config.AllowedAddresses, func(allowed string) bool {
		allowedService, pattern := split(allowed)
		suffix, wild := strings.CutPrefix(pattern, "*")
		return service == allowedService && (host == pattern || wild && strings.HasSuffix(host, suffix))
	}) {
		return nil
	}
	return reason.Errorf(reason.AddressNotAllowed, "%s is not among ClusterConfig's vault.allowedAddresses: ask the cluster's admin to add it", address)
}

// split returns an address's scheme and port, and its host.
func split(address string) (service, host string) {
	u, err := url.Parse(strings.ToLower(address))
	if err != nil {
		return "", ""
	}
	return u.Scheme + ":" + cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), u.Hostname()
}

// Recipient returns the keys to wrap shares to, if an admin has named the TPM and it has proved itself.
func Recipient(e *v1alpha1.Enrollment) (wrap.Recipient, error) {
	proof := e.Proved()
	if proof == nil {
		return wrap.Recipient{}, fmt.Errorf("the TPM of %s has not enrolled yet: see `plinth explain node %[1]s`", e.Name)
	}
	if softtpm.IsSimulated(e.Name, proof) {
		return wrap.Recipient{}, fmt.Errorf("the TPM of %s is a trial's simulated one, whose keys anyone can compute", e.Name)
	}
	if !e.Spec.Approved && !e.Status.Acceptance.Owned() {
		return wrap.Recipient{}, fmt.Errorf("the TPM of %s is neither approved nor pinned: run `plinth approve %[1]s`", e.Name)
	}
	// The status is the aggregator's word, and the spec an admin's.
	if hash, err := ekcert.KeyHash(proof.EndorsementPublic); err != nil || hash != proof.EndorsementKey {
		return wrap.Recipient{}, fmt.Errorf("the key in the status of the Enrollment %s is not the one in its spec", e.Name)
	}
	return wrap.Recipient{
		Node: e.Name, EndorsementKey: proof.EndorsementKey,
		EndorsementPublic: proof.EndorsementPublic, AttestationPublic: proof.AttestationPublic,
	}, nil
}
