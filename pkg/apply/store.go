package apply

import (
	"sync"
	"time"

	apiwatch "k8s.io/apimachinery/pkg/watch"
)

// entry is what is known of one object.
type entry struct {
	live *Live
	// verified is the last version that was found or written to be in place, for the Object of that digest.
	verified *Live
	digest   string
	// missing is set when a filtered watch lost an object that this process did not delete. It may be gone,
	// or only its label may be.
	missing bool
	// deleted is set once the server has accepted a deletion.
	deleted bool
}

// store holds the objects of one watch. Answers to writes go into it too, so that a pass never acts on
// what the one before it has replaced.
type store struct {
	// filtered is set if the watch selects by Label.
	filtered bool

	mu      sync.Mutex
	entries map[Ref]entry
	// owned indexes the entries by the two scopes that hold each.
	owned map[Scope]map[Ref]bool
	// bytes is the sum of the entries' weights.
	bytes int
	// seen is the resource version that the watch has reached.
	seen string
	// writes counts the writes of each wanted object since counted.
	writes  map[writeKey]int
	counted time.Time
}

type writeKey struct {
	ref    Ref
	digest string
}

func scopesOf(live *Live) []Scope {
	if live.Owner == (Owner{}) {
		return nil
	}
	return []Scope{{Owner: live.Owner}, {Owner: Owner{Kind: live.Owner.Kind}, Namespace: live.Ref.Namespace}}
}

func (s *store) version() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen
}

func (s *store) get(ref Ref) entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[ref]
}

func (s *store) each(visit func(*Live)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.entries {
		if !e.missing {
			visit(e.live)
		}
	}
}

func (s *store) in(scope Scope) []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := make([]entry, 0, len(s.owned[scope]))
	for ref := range s.owned[scope] {
		found = append(found, s.entries[ref])
	}
	return found
}

func (s *store) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, s.owned, s.bytes = nil, nil, 0
}

func (s *store) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// replace takes a list. What a write has stored since the list was made stays.
func (s *store) replace(objects []*Live, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := map[Ref]bool{}
	for _, live := range objects {
		listed[live.Ref] = true
		if e, known := s.entries[live.Ref]; !known || !newer(e.live.Meta.ResourceVersion, version) {
			s.put(live)
		}
	}
	for ref, e := range s.entries {
		if !listed[ref] && !newer(e.live.Meta.ResourceVersion, version) {
			s.lose(e)
		}
	}
	s.seen = version
}

// observe takes a watch event, and returns the two versions of the object unless it is old news.
func (s *store) observe(event apiwatch.EventType, live *Live) (before, after *Live) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = live.Meta.ResourceVersion
	e, known := s.entries[live.Ref]
	switch {
	case event == apiwatch.Bookmark:
	case event == apiwatch.Deleted:
		if known && !newer(e.live.Meta.ResourceVersion, s.seen) {
			s.lose(e)
			return e.live, nil
		}
	case !known || e.missing || newer(s.seen, e.live.Meta.ResourceVersion):
		return e.live, s.put(live)
	}
	return nil, nil
}

// wrote takes the answer to a write of the Object of that digest.
func (s *store) wrote(live *Live, digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// If the watch is past the answer, it may be past the object's deletion too.
	if newer(live.Meta.ResourceVersion, s.seen) {
		s.put(live)
	}
	s.verifyLocked(live, digest)
}

func (s *store) verify(live *Live, digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.verifyLocked(live, digest)
}

func (s *store) verifyLocked(live *Live, digest string) {
	if e, known := s.entries[live.Ref]; known && e.live.Meta.UID == live.Meta.UID {
		if e.verified, e.digest = live, digest; e.live.Meta.ResourceVersion == live.Meta.ResourceVersion {
			e.verified = e.live
		}
		s.entries[live.Ref] = e
	}
}

// deleting records that the server has accepted the deletion of the object that was known as before.
func (s *store) deleting(before entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e, known := s.entries[before.live.Ref]; {
	case !known || e.live.Meta.UID != before.live.Meta.UID:
	case e.missing && !before.missing:
		s.drop(e.live.Ref) // The watch was quicker than the answer.
	default:
		e.deleted = true
		s.entries[e.live.Ref] = e
	}
}

// forget records that live is gone, or is no longer anyone's.
func (s *store) forget(live *Live) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, known := s.entries[live.Ref]; known && e.live.Meta.UID == live.Meta.UID {
		s.drop(live.Ref)
	}
}

// countWrite returns how often the object has been written, as it is wanted now, in the last minute or less.
func (s *store) countWrite(ref Ref, digest string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.counted) > time.Minute {
		s.writes, s.counted = map[writeKey]int{}, time.Now()
	}
	s.writes[writeKey{ref, digest}]++
	return s.writes[writeKey{ref, digest}]
}

// recognise lets an object whose proof was stripped keep the owner that it had under the same UID.
func (e entry) recognise(live *Live) *Live {
	if e.live == nil || e.live.Meta.UID != live.Meta.UID || live.proven != (claim{}) {
		return live
	}
	known := *live
	known.Owner, known.kept = e.live.Owner, e.live.kept
	return &known
}

func (s *store) put(live *Live) *Live {
	e := s.entries[live.Ref]
	live = e.recognise(live)
	if e.live != nil && e.live.Meta.UID != live.Meta.UID {
		e = entry{}
	}
	s.drop(live.Ref)
	if s.entries == nil {
		s.entries, s.owned = map[Ref]entry{}, map[Scope]map[Ref]bool{}
	}
	e.live, e.missing = live, false
	s.bytes += live.weight()
	s.entries[live.Ref] = e
	for _, scope := range scopesOf(live) {
		if s.owned[scope] == nil {
			s.owned[scope] = map[Ref]bool{}
		}
		s.owned[scope][live.Ref] = true
	}
	return live
}

func (s *store) lose(e entry) {
	if s.filtered && !e.deleted && e.live.Meta.DeletionTimestamp == nil && e.live.Owner != (Owner{}) {
		e.missing = true
		s.entries[e.live.Ref] = e
	} else {
		s.drop(e.live.Ref)
	}
}

func (s *store) drop(ref Ref) {
	e, known := s.entries[ref]
	if !known {
		return
	}
	delete(s.entries, ref)
	s.bytes -= e.live.weight()
	for _, scope := range scopesOf(e.live) {
		if delete(s.owned[scope], ref); len(s.owned[scope]) == 0 {
			delete(s.owned, scope)
		}
	}
}
