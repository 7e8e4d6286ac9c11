package policy

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"sync"
	"weak"
)

// fingerprint identifies a sequence of strings.
type fingerprint [sha256.Size]byte

func fingerprintOf(parts ...string) fingerprint {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:", len(part))
		_, _ = io.WriteString(hash, part)
	}
	return fingerprint(hash.Sum(nil))
}

// cache finds a value again for as long as something else keeps it alive.
type cache[T any] struct {
	// mu is held while a value is built, so that two callers do not both build it.
	mu     sync.Mutex
	values map[fingerprint]weak.Pointer[T]
}

func (c *cache[T]) get(key fingerprint, build func() (*T, error)) (*T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value := c.values[key].Value(); value != nil {
		return value, nil
	}
	value, err := build()
	if err != nil {
		return nil, err
	}
	if c.values == nil {
		c.values = map[fingerprint]weak.Pointer[T]{}
	}
	maps.DeleteFunc(c.values, func(_ fingerprint, p weak.Pointer[T]) bool { return p.Value() == nil })
	c.values[key] = weak.Make(value)
	return value, nil
}

// memo remembers the results of a costly check that many nodes, or many rounds, repeat.
type memo[T any] struct {
	mu      sync.RWMutex
	results map[fingerprint]T
}

// maxMemo is far more than a fleet has TPMs or signed files. Past it, a memo starts again.
const maxMemo = 1 << 17

func (m *memo[T]) get(key fingerprint, check func() T) T {
	m.mu.RLock()
	result, ok := m.results[key]
	m.mu.RUnlock()
	if ok {
		return result
	}
	result = check()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.results == nil || len(m.results) >= maxMemo {
		m.results = map[fingerprint]T{}
	}
	m.results[key] = result
	return result
}
