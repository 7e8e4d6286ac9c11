package apply

import (
	"context"
	"errors"
	"fmt"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Scope is the part of a cluster that one Set accounts for. It has two forms: an owner alone, for all its
// objects; or an owner's kind and a namespace, for the objects there of every owner of that kind.
type Scope struct {
	Owner     Owner
	Namespace string
}

func (s Scope) holds(owner Owner, ref Ref) bool {
	if s.Owner.Name != "" {
		return s == Scope{Owner: owner}
	}
	return s == Scope{Owner: Owner{Kind: owner.Kind}, Namespace: ref.Namespace}
}

// Set is what a Scope must hold. Whatever else its owners have there is pruned.
type Set struct {
	Scope   Scope
	Objects []*Object
	// Spare, if set, picks objects that are not in Objects and must stay as they are all the same.
	Spare func(*Live) bool

	// Recorded are the kinds of which the scope may hold objects, as Record last stored them.
	Recorded []v1alpha1.AppliedKind
	// Record stores them: before the first object of a new kind is written, and after the last of an old
	// one is seen gone. Leave it nil if Recorded is a constant.
	Record func(context.Context, []v1alpha1.AppliedKind) error

	// Independent lets the rest go on when an object fails, pruning included. Otherwise a failure stops
	// the later stages, and nothing is pruned until everything wanted is in place.
	Independent bool
	// Foreground counts a pruned object as gone only when its dependents, such as pods, are.
	Foreground bool
	// Orphan gives up the objects that would be pruned, and leaves them in the cluster.
	Orphan bool
	// Adopt takes over a wanted object that exists and that no Plinth owns.
	Adopt bool
	// Permit, if set, is asked just before each object is sent, since a pass over a slow cluster can outlast
	// the reason for it. An error fails that object unwritten.
	Permit func() error
	// As is the user to write as, such as system:serviceaccount:NAMESPACE:NAME. Watches stay the cluster's own.
	As string

	// Notify, if set, is called when an object in the scope changes or a watch breaks, until the next pass
	// or Forget. It must neither block nor use the Cluster.
	Notify func()
}

// Everything, as a Set's Spare, keeps the last good state.
func Everything(*Live) bool { return true }

// Action is what a pass did to an object.
type Action string

// The actions.
const (
	Created  Action = "Created"
	Updated  Action = "Updated"
	Adopted  Action = "Adopted"
	Deleted  Action = "Deleted"
	Orphaned Action = "Orphaned"
	// Repaired is an update that undid someone else's edit.
	Repaired Action = "Repaired"
)

// Change is one write. Before and After are nil where the object did not or does not exist. They hold
// the data of Secrets.
type Change struct {
	Ref           Ref
	Owner         Owner
	Action        Action
	Before, After *Live
}

// Failure is why an object, or a whole kind, could not be dealt with.
type Failure struct {
	Ref Ref
	// Owner is zero if the failure concerns the whole scope.
	Owner Owner
	Err   error
}

func (f Failure) Error() string {
	if f.Ref == (Ref{}) {
		return f.Err.Error()
	}
	return fmt.Sprintf("%s: %v", f.Ref, f.Err)
}

func (f Failure) Unwrap() error { return f.Err }

// Result is what a pass did and found.
type Result struct {
	Changes  []Change
	Failures []Failure
	// Objects are the wanted objects that are in place, status included.
	Objects []*Live
	// Waiting are those that wait for another, or for their predecessor of the same name to go.
	Waiting []Ref
	// Leftovers are no longer wanted and not yet seen gone. If the cluster cannot be reached, they are as
	// it was last seen.
	Leftovers []*Live
	// Spared are what Spare picked, and Kept the unwanted objects that were applied with Keep.
	Spared, Kept []*Live
}

// Settled reports whether everything wanted is in place and everything else is gone.
func (r *Result) Settled() bool { return len(r.Failures)+len(r.Waiting)+len(r.Leftovers) == 0 }

// Err returns the failures as one error, or nil.
func (r *Result) Err() error {
	errs := make([]error, len(r.Failures))
	for i, failure := range r.Failures {
		errs[i] = failure
	}
	return errors.Join(errs...)
}
