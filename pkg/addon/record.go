package addon

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/chart"
)

const (
	recordType = "plinth.dev/addon-release"
	// RecordKey holds the Record in its Secret, as gzipped JSON.
	RecordKey = "release"
)

// ErrDamaged says that a Secret does not hold a Record that can be used.
var ErrDamaged = errors.New("it is damaged; restore it, or delete it to have the chart's generated values made anew")

// Record is what is stored of a release, before any of it is applied. Nothing is pruned by it: the objects say
// whose they are.
type Record struct {
	Input    Input  `json:"input"`
	Revision int    `json:"revision"`
	Chart    string `json:"chart"`
	Version  string `json:"version"`
	// Manifests are as the chart rendered them.
	Manifests []json.RawMessage `json:"manifests"`
	Generated chart.Generated   `json:"generated,omitempty"`
	Frozen    map[string]string `json:"frozen,omitempty"`
	Private   chart.Private     `json:"private,omitempty"`
}

// RecordName returns the name of the Secret, in Plinth's namespace, that holds an addon's Record.
func RecordName(addon string) string { return "plinth-addon-" + addon }

func (r *Record) encode() ([]byte, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(r), packer.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > corev1.MaxSecretSize {
		return nil, errors.New("the release does not compress to the limit of 1 MiB, which is what a Secret holds")
	}
	return packed.Bytes(), nil
}

// Load returns an addon's release in force, or nil.
func Load(ctx context.Context, api kubernetes.Interface, namespace, addon string) (*Release, error) {
	secret, err := api.CoreV1().Secrets(namespace).Get(ctx, RecordName(addon), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var release *Release
	if err == nil {
		release, err = decode(secret.Data[RecordKey], addon)
	}
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s/%s: %w", namespace, RecordName(addon), err)
	}
	return release, nil
}

// decode gives no cause, since that could quote a value.
func decode(stored []byte, addon string) (*Release, error) {
	var record Record
	unpacker, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil || json.NewDecoder(io.LimitReader(unpacker, 4*chart.MaxRendered)).Decode(&record) != nil || record.Input.Name != addon {
		return nil, ErrDamaged
	}
	release, err := restore(record)
	if err != nil {
		return nil, ErrDamaged
	}
	release.stored = stored
	return release, nil
}

// RecordScope returns the scope of an addon's RecordSet.
func RecordScope(addon string) apply.Scope {
	return apply.Scope{Owner: apply.Owner{Kind: "AddonRelease", Name: addon}}
}

// RecordSet returns the Set that keeps release stored in Plinth's namespace, or that removes the addon's Record
// if release is nil. It is apart from the addon's own, which another account may write.
func RecordSet(namespace, addon string, release *Release) (apply.Set, error) {
	set := apply.Set{Scope: RecordScope(addon), Recorded: []v1alpha1.AppliedKind{{Kind: "Secret"}}, Adopt: true}
	if release == nil {
		return set, nil
	}
	secret, err := apply.NewObject(set.Scope.Owner, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "type": recordType,
		"metadata": map[string]any{"namespace": namespace, "name": RecordName(addon)},
		"data":     map[string]any{RecordKey: base64.StdEncoding.EncodeToString(release.stored)},
	}}, apply.Handling{Whole: true})
	set.Objects = []*apply.Object{secret}
	return set, err
}
