package wrap

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// OrderAnnotation holds an Order on its VaultUnseal. The aggregator cannot write there, and the holder
// reads it from the API server itself, so it is the word of whoever may edit the VaultUnseal.
const OrderAnnotation = "plinth.dev/rewrap"

// Order asks a holder to wrap the key to more TPMs, and to approve a destination.
type Order struct {
	Version int `json:"version"`
	// Envelope is the ID of the one envelope that it applies to.
	Envelope    string      `json:"envelope"`
	Destination Destination `json:"destination"`
	Recipients  []Recipient `json:"recipients,omitempty"`
	// Nonce tells a second try from the first.
	Nonce string `json:"nonce"`
}

// Answer is what a holder makes of an Order. It has nothing that must be kept secret.
type Answer struct {
	Version  int      `json:"version"`
	Approval []byte   `json:"approval"`
	Holders  []Holder `json:"holders,omitempty"`
}

// ParseOrder reads the value of OrderAnnotation.
func ParseOrder(annotation string) (*Order, error) {
	var o Order
	if err := parse([]byte(annotation), &o, &o.Version); err != nil {
		return nil, fmt.Errorf("the annotation %s: %w", OrderAnnotation, err)
	}
	if len(o.Recipients) > MaxHolders {
		return nil, fmt.Errorf("the annotation %s names more than %d nodes", OrderAnnotation, MaxHolders)
	}
	return &o, nil
}

// String returns what ParseOrder reads.
func (o *Order) String() string { return string(encode(o)) }

// OrderID names the order in an annotation, valid or not.
func OrderID(annotation string) string { return digest([]byte(annotation)) }

// Fill carries out an order on a holder, and returns the encoded Answer.
func (e *Envelope) Fill(owner string, order *Order, holder v1alpha1.KeyHash, activate Activate) ([]byte, error) {
	if order.Envelope != e.ID() {
		return nil, errors.New("the order is for other shares")
	}
	secret, set, err := e.unlock(owner, holder, activate)
	if err != nil {
		return nil, err
	}
	set.Erase()
	defer clear(secret)
	holders, err := secret.wrapTo(order.Recipients)
	if err != nil {
		return nil, err
	}
	return encode(&Answer{Version: Version, Approval: secret.approve(order.Destination), Holders: holders}), nil
}

// Amend adds a holder's answer to the envelope. The holders that it had stay as they were, so they can
// mend whatever a false answer does.
func (e *Envelope) Amend(order *Order, encoded []byte) error {
	var answer Answer
	if err := parse(encoded, &answer, &answer.Version); err != nil {
		return fmt.Errorf("the holder's answer: %w", err)
	}
	if !slices.EqualFunc(answer.Holders, order.Recipients, func(h Holder, r Recipient) bool { return h.Equal(r) && h.Node == r.Node }) {
		return errors.New("the holder's answer is not for the nodes that were ordered")
	}
	// Every holder depends on the approval, so an answer replaces it only if that is what the order was for.
	if len(order.Recipients) == 0 || !bytes.Equal(encode(&order.Destination), encode(&e.Destination)) {
		e.Destination, e.Approval = order.Destination, answer.Approval
	}
	e.Holders = append(e.Holders, answer.Holders...)
	return nil
}
