// Package latest holds a value that one part of the agent sets and others follow. A slow follower
// skips to the newest value, and never holds the setter up.
package latest

import "sync"

// Value is safe for concurrent use, and its zero value holds the zero T. What it holds is shared, so
// nobody may write through its pointers, maps or slices.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the value, and a channel that is closed when it next changes.
func (v *Value[T]) Get() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Load returns the value.
func (v *Value[T]) Load() T {
	value, _ := v.Get()
	return value
}

// Set replaces the value.
func (v *Value[T]) Set(value T) {
	v.Update(func(old *T) bool {
		*old = value
		return true
	})
}

// Update lets edit change the value, and wakes the followers if it says that it did.
func (v *Value[T]) Update(edit func(*T) (changed bool)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if edit(&v.value) && v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Change replaces the value of v unless it is the same, and reports whether it did.
func Change[T comparable](v *Value[T], value T) (changed bool) {
	v.Update(func(old *T) bool {
		changed, *old = *old != value, value
		return changed
	})
	return changed
}
