package apply

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The marks on an applied object. None of them proves whose it is.
const (
	// Label holds the identity of the Plinth that applied the object, so that a watch can select it.
	Label = markPrefix + "by"
	// OwnerAnnotation repeats the name of the field manager, for people and for backups.
	OwnerAnnotation = markPrefix + "owner"

	markPrefix       = "applied.plinth.dev/"
	digestAnnotation = markPrefix + "digest"
	stageAnnotation  = markPrefix + "stage"
	keepAnnotation   = markPrefix + "keep"
)

// IsMark reports whether key is one of the labels and annotations that this package sets.
func IsMark(key string) bool { return strings.HasPrefix(key, markPrefix) }

// Local is the identity of a Plinth in its own cluster. It is a constant so that ownership survives a
// restore into a new cluster.
const Local = "local"

// A field manager's name has at most 128 bytes. These leave room for the rest of it.
const (
	// MaxOwnerName is the longest name that an owner may have.
	MaxOwnerName = 63
	maxOwnerKind = 20
	// MaxIdentity is the longest identity.
	MaxIdentity = 20
)

// Owner is the object that asks for others. It has no UID, so that it keeps them when it is restored
// from a backup.
type Owner struct{ Kind, Name string }

func (o Owner) String() string { return o.Kind + " " + o.Name }

func (o Owner) check() error {
	if o.Kind == "" || o.Name == "" || len(o.Kind) > maxOwnerKind || len(o.Name) > MaxOwnerName || strings.Contains(o.Kind+o.Name, "/") {
		return fmt.Errorf("%q cannot own objects: it needs a kind, and a name of at most %d characters", o, MaxOwnerName)
	}
	return nil
}

// claim is an owner in one of the Plinths that write to a cluster.
type claim struct {
	identity string
	owner    Owner
}

// manager names the field manager under which the claim writes the object at ref.
func (c claim) manager(ref Ref) string {
	return strings.Join([]string{"plinth", c.identity, c.owner.Kind, c.owner.Name, place(ref)}, "/")
}

func place(ref Ref) string {
	sum := sha256.Sum256([]byte(ref.Group + "/" + ref.Kind + "/" + ref.Namespace + "/" + ref.Name))
	return hex.EncodeToString(sum[:6])
}

// provenClaim finds the field manager that wrote the object at ref for an owner.
func provenClaim(ref Ref, entries []metav1.ManagedFieldsEntry) claim {
	for _, entry := range entries {
		if parts := strings.Split(entry.Manager, "/"); len(parts) == 5 && parts[0] == "plinth" && parts[4] == place(ref) {
			return claim{identity: parts[1], owner: Owner{Kind: parts[2], Name: parts[3]}}
		}
	}
	return claim{}
}

// OwnerOf returns the owner for which the Plinth of that identity applied an object, if it did.
func OwnerOf(identity string, ref Ref, object metav1.Object) (Owner, bool) {
	found := provenClaim(ref, object.GetManagedFields())
	return found.owner, found.identity == identity
}

// ConflictError says that a wanted object's name is taken by one that is not the owner's.
type ConflictError struct {
	// Identity and Owner are set if a Plinth applied that object.
	Identity string
	Owner    Owner
}

func (e *ConflictError) Error() string {
	if e.Identity == "" {
		return "an object of that name exists and Plinth did not create it; delete or rename it"
	}
	return fmt.Sprintf("an object of that name belongs to %s of the Plinth %q; rename one of the two", e.Owner, e.Identity)
}
