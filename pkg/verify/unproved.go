package verify

import (
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/wire"
)

// Unproved returns what an activation of ek would record, so that a policy can say offline whether it
// would accept that key. Nothing shows that anyone holds it, and the result must never be stored.
func Unproved(ek *wire.Endorsement) (*v1alpha1.Proof, error) {
	_, proof, err := parseEndorsement(ek)
	return proof, err
}
