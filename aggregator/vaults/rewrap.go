package vaults

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
	"plinth.dev/plinth/pkg/wrap"
)

const (
	// rewrapTimeout is how long one holder gets. A slow TPM takes that long to derive an RSA key.
	rewrapTimeout = time.Minute
	// maxAnswer is what the status takes, before base64.
	maxAnswer = 96 << 10
)

// rewrapping is one order on its way through the holders.
type rewrapping struct {
	order string
	tried []string
	// asked is the holder whose answer is awaited, until deadline.
	asked    *line
	deadline time.Time
	answer   []byte
	failure  error
}

// rewrapStatus moves the VaultUnseal's order along, if it has one. It takes two to add a holder: the
// VaultUnseal's owner, whose order the holder reads for itself, and the admin who approved the new TPM.
func (p *pass) rewrapStatus(next *plan) *v1alpha1.RewrapStatus {
	annotation, ordered := p.vault.Annotations[wrap.OrderAnnotation]
	if !ordered || p.inputs.loading {
		return nil
	}
	status := &v1alpha1.RewrapStatus{Order: wrap.OrderID(annotation)}
	if before := p.vault.Status.Rewrap; before != nil && before.Order == status.Order && (before.Result != nil || before.Error != "") {
		return before
	}
	if err := p.checkOrder(annotation); err != nil {
		status.Error = unseal.Finding(err).Message
		return status
	}
	able := p.ableHolders()

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.rewrap == nil || p.rewrap.order != status.Order {
		p.rewrap = &rewrapping{order: status.Order, failure: errors.New("no holder is Trusted with its agent connected; with none left, wrap again from a plain copy with --file")}
	}
	r := p.rewrap
	if r.asked != nil && r.answer == nil && (p.now.After(r.deadline) || p.lines[r.asked.node] != r.asked) {
		r.failure, r.asked = fmt.Errorf("%s did not answer", r.asked.node), nil
	}
	if r.asked == nil {
		i := slices.IndexFunc(able, func(l *line) bool { return !slices.Contains(r.tried, l.node) })
		if i < 0 {
			status.Error = unseal.Finding(r.failure).Message
			return status
		}
		r.asked, r.deadline, r.tried = able[i], p.now.Add(rewrapTimeout), append(r.tried, able[i].node)
		go p.askToRewrap(able[i], p.vault, &wire.Rewrap{
			Namespace: p.vault.Namespace, VaultUnseal: p.vault.Name, Order: r.order,
			Wrapped: wire.Wrapped{Envelope: next.envelope, Holder: p.holders[able[i].node]},
		})
	}
	status.Node, status.Result, p.again = r.asked.node, r.answer, time.Second
	return status
}

func (p *pass) checkOrder(annotation string) error {
	order, err := wrap.ParseOrder(annotation)
	if err != nil {
		return err
	}
	if p.envelope == nil {
		return cmp.Or(p.faults.Shares, errors.New("the shares are not wrapped"))
	}
	for _, recipient := range order.Recipients {
		node, err := p.enrolled(recipient)
		if err := cmp.Or(err, p.sound(node)); err != nil {
			return fmt.Errorf("%s cannot be a holder: %w", recipient.Node, err)
		}
	}
	return nil
}

func (p *pass) ableHolders() (able []*line) {
	for _, node := range slices.Sorted(maps.Keys(p.holders)) {
		p.mu.Lock()
		l := p.lines[node]
		p.mu.Unlock()
		if l != nil && p.barred(node) == nil {
			able = append(able, l)
		}
	}
	return able
}

// askToRewrap sends the envelope, which is a release like any other.
func (k *keeper) askToRewrap(l *line, vault *v1alpha1.VaultUnseal, rewrap *wire.Rewrap) {
	err := l.awaitGrant(&vault.Spec)
	if err == nil {
		err = l.peer.Send(&wire.ToAgent{Unseal: &wire.UnsealReply{Rewrap: rewrap}})
	}
	k.audit(vault, l.node, "rewrapping", err)
	if err != nil {
		k.rewrapped(l, &wire.Rewrapped{Namespace: vault.Namespace, VaultUnseal: vault.Name, Order: rewrap.Order, Error: err.Error()})
	}
}

func (k *keeper) rewrapped(l *line, m *wire.Rewrapped) {
	name := types.NamespacedName{Namespace: m.Namespace, Name: m.VaultUnseal}
	k.mu.Lock()
	defer k.mu.Unlock()
	t := k.vaults[name]
	if t == nil || t.rewrap == nil || t.rewrap.order != m.Order || t.rewrap.asked != l {
		return
	}
	if len(m.Answer) > 0 && len(m.Answer) <= maxAnswer {
		t.rewrap.answer = m.Answer
	} else {
		t.rewrap.failure, t.rewrap.asked = fmt.Errorf("%s: %s", l.node, text.Line(cmp.Or(m.Error, "its answer is not valid"), v1alpha1.MaxMessage)), nil
	}
	k.enqueue(name, 0)
}
