package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Status is the status of one object, for a leader in which many goroutines each fill a part of it. What it
// holds is the truth, and the stored one follows.
type Status[S interface{ DeepCopy() S }] struct {
	client client.Client
	object client.Object
	// writing lets one write be in flight.
	writing sync.Mutex

	mu             sync.Mutex // guards the rest
	wanted, stored S
	version        string
}

// NewStatus starts from an object and its status, which must be the latest that an earlier leader stored.
func NewStatus[S interface{ DeepCopy() S }](c client.Client, object client.Object, status S) *Status[S] {
	return &Status[S]{client: c, object: object, wanted: status, stored: status, version: object.GetResourceVersion()}
}

// Get returns the status, which must not be changed.
func (s *Status[S]) Get() S {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wanted
}

// Edit changes the status in memory. edit must not use s.
func (s *Status[S]) Edit(edit func(S)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = s.wanted.DeepCopy()
	edit(s.wanted)
}

// Saw takes in a version of the object, so that Flush undoes what someone else wrote to its status.
func (s *Status[S]) Saw(version string, status S) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if order, err := resourceversion.CompareResourceVersion(version, s.version); err != nil || order >= 0 {
		s.stored, s.version = status, version
	}
}

// Flush returns once every edit so far is stored. It writes nothing if they changed nothing.
func (s *Status[S]) Flush(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	wanted, stored := s.wanted, s.stored
	s.mu.Unlock()
	// Compared as they are sent, since the API keeps only whole seconds of a time.
	want, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	if have, err := json.Marshal(stored); err == nil && bytes.Equal(have, want) {
		return nil
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, s.object.GetUID(), want)
	answer := s.object.DeepCopyObject().(client.Object)
	if err := s.client.Status().Patch(ctx, answer, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return fmt.Errorf("writing the status of %s: %w", s.object.GetName(), err)
	}
	s.Saw(answer.GetResourceVersion(), wanted)
	return nil
}
