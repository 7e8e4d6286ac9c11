// Package enrollment carries out an admin's word on TPMs: approving, replacing, moving and revoking
// them, and forgetting nodes.
package enrollment

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
)

// Refusal is an error that leaves everything as it was, and says what would be needed.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

var keyPattern = regexp.MustCompile(`^(?i:0x|sha256:)?[[:xdigit:]]{64}$`)

// ParseKey reads an endorsement key's hash as people paste it.
func ParseKey(s string) (v1alpha1.KeyHash, error) {
	if s = strings.TrimSpace(s); !keyPattern.MatchString(s) {
		return "", fmt.Errorf("%.80q is not an endorsement key's SHA-256: that has 64 hex digits, as `plinth explain node` shows it", s)
	}
	return v1alpha1.KeyHash(s).Canonical(), nil
}

// Ledger is a cluster's pins and revocations at one moment. It is safe for concurrent use.
type Ledger struct {
	cluster *kube.Cluster
	// holders names the Enrollments of each key. There should be one.
	holders    map[v1alpha1.KeyHash][]string
	revoked    map[v1alpha1.KeyHash]bool
	unapproved []Request
}

// Open reads the ledger.
func Open(ctx context.Context, cluster *kube.Cluster) (*Ledger, error) {
	pins, err := kube.For[v1alpha1.Enrollment](cluster).Table(ctx, metav1.ListOptions{}, "Name", "Key", "Approved")
	if err != nil {
		return nil, err
	}
	revocations, err := kube.For[v1alpha1.Revocation](cluster).Table(ctx, metav1.ListOptions{}, "Name")
	if err != nil {
		return nil, err
	}
	l := &Ledger{cluster: cluster, holders: map[v1alpha1.KeyHash][]string{}, revoked: map[v1alpha1.KeyHash]bool{}}
	for _, key := range revocations.Column(0) {
		l.revoked[v1alpha1.KeyHash(key)] = true
	}
	for _, pin := range pins {
		node, key := pin[0], v1alpha1.KeyHash(pin[1]).Canonical()
		l.holders[key] = append(l.holders[key], node)
		if pin[2] == "false" && !l.revoked[key] {
			l.unapproved = append(l.unapproved, Request{Node: node, Key: key})
		}
	}
	return l, nil
}

// Unapproved returns a request for each TPM that is enrolled, and neither approved nor revoked. Each
// names its key, so that no other is approved than the one that the admin was shown.
func (l *Ledger) Unapproved() []Request { return l.unapproved }

func (l *Ledger) otherHolders(key v1alpha1.KeyHash, node string) []string {
	return slices.DeleteFunc(slices.Clone(l.holders[key]), func(holder string) bool { return holder == node })
}

// record is what the cluster holds on one node's TPM.
type record struct {
	// enrollment may be nil.
	enrollment *v1alpha1.Enrollment
	// pinned is the Enrollment's key, and shown the one that the present Node has proved. Either may be empty.
	pinned, shown v1alpha1.KeyHash
}

func readRecord(ctx context.Context, cluster *kube.Cluster, node string) (r record, err error) {
	if r.enrollment, err = kube.For[v1alpha1.Enrollment](cluster).Find(ctx, node); err != nil {
		return r, err
	}
	if r.enrollment != nil {
		r.pinned = r.enrollment.Spec.EndorsementKey.Canonical()
	}
	report, err := kube.For[v1alpha1.NodeReport](cluster).Find(ctx, node)
	if report != nil && report.Status.Node.Gone == nil {
		r.shown = report.Status.EndorsementKey.Canonical()
	}
	return r, err
}
