package vaults

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/shares"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/vault"
)

// readEnvelope reads wrapped shares. They come before the places, since they limit the nodes.
func (p *pass) readEnvelope(next *plan) {
	next.status.Shares = v1alpha1.SharesStatus{}
	if p.vault.Spec.Shares.Wrapped == nil {
		return
	}
	if p.envelope, p.faults.Shares = unseal.WrappedShares(p.vault, p.inputs); p.envelope == nil {
		return
	}
	next.envelope = p.envelope.Bytes()
	p.count(next, p.envelope.Count, p.envelope.ID()[:16])
	next.status.Shares.Holders = p.findHolders()
	if p.faults.Halt != nil {
		return
	}
	wrapped := p.envelope.Destination
	p.faults.Doubt = p.otherDestination(wrapped.Covers(unseal.Destination(p.vault, p.tls)))
	// What the envelope does allow goes on working.
	if known := wrapped.KnownCAs(p.tls.CA); known != nil {
		p.tls.CA = known
	}
}

// wrappedFor says why a holder would refuse to open the shares for a server, or returns nil.
func (p *pass) wrappedFor(at place) error {
	if p.envelope == nil {
		return nil
	}
	destination := unseal.Destination(p.vault, p.tls)
	if p.vault.Spec.External != nil {
		destination.Addresses = []string{at.id.Server}
	}
	return p.otherDestination(p.envelope.Destination.Covers(destination))
}

func (p *pass) otherDestination(difference error) error {
	if difference == nil {
		return nil
	}
	return reason.Errorf(reason.WrappedForAnother, "%w: if the change is meant, run `plinth unseal wrap %s -n %s`", difference, p.vault.Name, p.vault.Namespace)
}

// readPlain reads shares from a Secret or from KV. They come after the places, which may be their source.
func (p *pass) readPlain(next *plan, places []place) {
	var found *shares.Found
	var err error
	source := p.vault.Spec.Shares
	if source.KV != nil {
		found, err = p.readKV(places)
	} else if p.stopKV(); source.Secret != nil {
		found, err = unseal.PlainShares(source.Secret, p.inputs)
	} else {
		return
	}
	if found == nil {
		p.faults.Shares = err
		return
	}
	next.plain = found.Shares
	p.count(next, int32(len(found.Shares)), found.Shares.Revision())
	if err != nil {
		p.faults.Doubt = fmt.Errorf("the shares that were read earlier are used: %w", err)
	} else if len(found.Problems) > 0 {
		p.faults.Doubt = reason.Errorf(reason.SharesInvalid, "%s", strings.Join(found.Problems, "; "))
	}
}

func (p *pass) count(next *plan, count int32, revision string) {
	next.status.Shares.Count, next.status.Shares.Revision = count, revision
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wrongIn == revision {
		next.status.Shares.Wrong = p.wrong
	}
}

// readKV returns the last shares that were read, and why they could not be read again.
func (p *pass) readKV(places []place) (*shares.Found, error) {
	spec := p.vault.Spec.Shares.KV
	request, err := p.kvRequest(spec, places)
	if reason.Of(err) == reason.AddressNotAllowed || reason.Of(err) == reason.NamespaceNotGranted {
		p.stopKV()
		return nil, err
	}
	p.mu.Lock()
	if origin := string(spec.Address) + " " + string(p.vault.Spec.StatefulSet) + " " + string(spec.Path); p.kv == nil || p.kv.origin != origin {
		p.kv.close()
		name := types.NamespacedName{Namespace: p.vault.Namespace, Name: p.vault.Name}
		p.kv = p.newKVSource(origin, name)
	}
	source := p.kv
	p.mu.Unlock()
	if p.inputs.loading {
		return nil, errLoading
	}
	if err != nil {
		found, _ := source.read(nil)
		return found, err
	}
	return source.read(request)
}

func (p *pass) kvRequest(spec *v1alpha1.KVShares, places []place) (*kvRequest, error) {
	request := &kvRequest{spec: p.vault.Spec, tls: vault.TLS(p.tls)}
	if spec.Address != "" {
		if err := unseal.Allowed(&p.settings.Get().Spec.Vault, spec.Address); err != nil {
			return nil, err
		}
		resolved, err := unseal.ResolveTLS(cmp.Or(spec.TLS, &v1alpha1.VaultTLS{}), p.inputs)
		if err != nil {
			return nil, fmt.Errorf("shares.kv: %w", err)
		}
		request.tls, request.servers = vault.TLS(resolved), []kvServer{{address: string(spec.Address)}}
	} else if p.faults.Halt != nil {
		return nil, p.faults.Halt
	}
	for _, at := range places {
		// The login is worth as much as the shares, and a node can put any address in its pod's status.
		if report, _ := p.report(at); spec.Address == "" && at.fault == nil && at.address != "" &&
			report.State == v1alpha1.StateUnsealed && p.barred(at.node) == nil {
			request.servers = append(request.servers, kvServer{address: at.address, node: at.node})
		}
	}
	if spec.Userpass != nil {
		data, err := p.inputs.Secret(string(spec.Userpass.Secret))
		if err != nil {
			return nil, err
		}
		// `echo` leaves a line's end. Any other space may be part of a password.
		request.login, err = vault.Userpass(string(cmp.Or(spec.Userpass.Mount, "userpass")),
			strings.TrimSpace(string(data["username"])), strings.TrimRight(string(data["password"]), "\r\n"))
		if err != nil {
			return nil, fmt.Errorf("the Secret %s: %w", spec.Userpass.Secret, err)
		}
	}
	if len(request.servers) == 0 {
		return nil, reason.Errorf(reason.SharesUnavailable, "the shares are in this Vault, and none of its pods is unsealed on a trusted node: unseal one by hand")
	}
	return request, nil
}

func (p *pass) stopKV() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kv.close()
	p.kv = nil
}
