// Package addon turns an Addon into the objects to apply, and judges its nodes and its health. The
// aggregator and `plinth addon diff` both go through it.
//
// An Input is all that an Addon asks for. A Builder makes a Release of it, or refuses. The Release in force is
// stored, so a chart is fetched and rendered only when the Input changes or a certificate is due.
package addon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/catalog"
	"plinth.dev/plinth/pkg/chart"
	"plinth.dev/plinth/pkg/marks"
)

const (
	// Feature is the key among the chart's features.
	Feature = "addons"
	// Account, in Plinth's namespace, watches the addons' objects, and writes them unless an Addon names another.
	Account = "plinth-addons"
)

// Owner returns the owner of an addon's objects.
func Owner(name string) apply.Owner { return apply.Owner{Kind: "Addon", Name: name} }

// User returns the name of an account in Plinth's namespace, or of Account.
func User(namespace, account string) string {
	return "system:serviceaccount:" + namespace + ":" + cmp.Or(account, Account)
}

// Why a change is refused.
const (
	// Invalid and Unsafe take an edit to mend.
	Invalid = "Invalid"
	Unsafe  = "Unsafe"
	// SourceUnavailable means that the chart or the values could not be had.
	SourceUnavailable = "SourceUnavailable"
	// Rejected means that the API server refused a dry run.
	Rejected = "Rejected"
)

// Refusal says why an Input is not put in force. It quotes no value.
type Refusal struct {
	Reason string
	Err    error
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// Final reports whether it takes an edit to get past the refusal.
func (r *Refusal) Final() bool { return r.Reason == Invalid || r.Reason == Unsafe }

func refuse(reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Errorf(format, args...)}
}

// RefusalOf classifies an error of this package's.
func RefusalOf(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*chart.InvalidError](err); ok {
		return &Refusal{Invalid, err}
	}
	return &Refusal{SourceUnavailable, err}
}

// Store reads Plinth's namespace. An object that is missing is an error.
type Store interface {
	Secret(ctx context.Context, name string) (*corev1.Secret, error)
	ConfigMap(ctx context.Context, name string) (*corev1.ConfigMap, error)
}

// Input is an Addon's content with what it refers to.
type Input struct {
	Name    string                `json:"name"`
	Content v1alpha1.AddonContent `json:"content"`
	Values  []chart.ValuesFile    `json:"values,omitempty"`
	// Catalog is the digest of the catalogue entry, so that a new Plinth brings its new charts.
	Catalog string          `json:"catalog,omitempty"`
	Taints  marks.TaintKeys `json:"taints"`
}

// Gather reads what an Addon refers to, but for its chart, which the digest pins.
func Gather(ctx context.Context, store Store, addon *v1alpha1.Addon, taints marks.TaintKeys) (*Input, error) {
	input := &Input{Name: addon.Name, Content: addon.Spec.AddonContent, Taints: taints}
	if input.Content.Chart == nil {
		entry, err := catalog.Get(input.Content.Catalog)
		if err != nil {
			return nil, &Refusal{Invalid, err}
		}
		input.Catalog = entry.Digest
	}
	for i, source := range input.Content.ValuesFrom {
		file, err := readValues(ctx, store, source)
		if err != nil {
			return nil, fmt.Errorf("valuesFrom[%d]: %w", i, err)
		}
		input.Values = append(input.Values, file)
	}
	if values := input.Content.Values; values != nil {
		input.Values = append(input.Values, chart.ValuesFile{Name: "spec.values", Data: values.Raw})
		input.Content.Values = nil
	}
	return input, nil
}

func readValues(ctx context.Context, store Store, source v1alpha1.ValuesSource) (file chart.ValuesFile, err error) {
	var found bool
	holder := "Secret " + source.Secret
	if source.Secret != "" {
		secret, err := store.Secret(ctx, source.Secret)
		if err != nil {
			return file, err
		}
		file.Data, found = secret.Data[source.Key]
	} else {
		configMap, err := store.ConfigMap(ctx, source.ConfigMap)
		if err != nil {
			return file, err
		}
		holder = "ConfigMap " + source.ConfigMap
		// kubectl files what is not UTF-8 under binaryData.
		if file.Data, found = configMap.BinaryData[source.Key]; !found {
			var text string
			text, found = configMap.Data[source.Key]
			file.Data = []byte(text)
		}
	}
	if !found {
		return file, fmt.Errorf("%s has no key %s", holder, source.Key)
	}
	file.Name = source.Key + " of " + holder
	return file, nil
}

// Digest changes with anything in the input.
func (i *Input) Digest() string {
	data, _ := json.Marshal(i) // It holds only what was read from JSON, and bytes.
	return chart.Digest(data)
}
