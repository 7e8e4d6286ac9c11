package agents

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/wire"
)

// maxSavedIMA bounds the IMA log of saved evidence, which unlike a round's is held in memory.
const maxSavedIMA = 64 << 20

// save is a request for a node's whole evidence.
type save struct {
	bundle *bundle.Bundle
	err    error
	done   chan struct{}
}

// Evidence asks the agent for a new quote with both its logs whole, for a check outside the aggregator.
func (p *Peer) Evidence(ctx context.Context) (*bundle.Bundle, error) {
	request := &save{done: make(chan struct{})}
	saves := p.saves
	for {
		select {
		case saves <- request:
			saves = nil
		case <-request.done:
			return request.bundle, request.err
		case <-p.ctx.Done():
			return nil, errors.New("the agent's connection ended")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// save serves a request between rounds. It returns an error only if the connection cannot go on.
func (s *session) save(request *save) error {
	defer close(request.done)
	// The agent takes this quote for told, but it is not judged.
	defer s.Requote()
	if s.verifier == nil {
		request.err = errors.New("the node has not proved a TPM")
		return nil
	}
	saved := &bundle.Bundle{Node: s.node, Binding: s.binding, Key: s.attestationKey, Endorsement: &wire.Endorsement{
		Public: s.proof.EndorsementPublic, Certificate: s.proof.Certificate, Intermediates: bytes.Join(s.proof.Intermediates, nil),
	}}
	evidence, whole := &fleet.Evidence{}, true
	quote, _, err := s.challenge(evidence, func(c *wire.Challenge) {
		c.BootLog, c.IMAOffset = true, new(int64)
		saved.Nonce, saved.Selection = c.Nonce, c.Selection
	})
	if err == nil {
		err = s.measurements(quote.IMA, func(part *wire.Measurements) {
			if whole = whole && (part == nil || len(saved.IMA)+len(part.Data) <= maxSavedIMA); whole && part != nil {
				saved.IMA = append(saved.IMA, part.Data...)
			}
		})
	}
	switch {
	case errors.Is(err, errUnable):
		request.err, err = err, nil
	case err != nil:
		request.err = err
	case evidence.Fault != nil:
		s.publish(evidence)
		request.err = fmt.Errorf("the evidence is false (%s): %s", evidence.Fault.Reason, evidence.Fault.Message)
	case !whole:
		request.err = fmt.Errorf("the IMA log is past the limit of %d MiB", maxSavedIMA>>20)
	default:
		quote.IMA = nil
		saved.Quote, request.bundle = quote, saved
	}
	return err
}
