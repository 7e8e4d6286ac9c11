package vaults

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/unseal"
	"plinth.dev/plinth/pkg/wire"
)

// podPlaces returns a place for each pod that the StatefulSet should have. Any other pod gets nothing,
// whatever it claims.
func (p *pass) podPlaces() ([]place, error) {
	set, pods, err := p.inputs.statefulSet(string(p.vault.Spec.StatefulSet))
	if err != nil {
		return nil, err
	}
	var places []place
	for _, name := range unseal.PodNames(set) {
		pod := pods[name]
		if pod == nil {
			places = append(places, place{id: p.idOf(name, ""), fault: reason.Errorf(reason.PodNotScheduled, "the StatefulSet has not made this pod yet")})
			continue
		}
		at := place{id: p.idOf(name, pod.UID), node: pod.Spec.NodeName, fault: unseal.CheckPod(set, pod)}
		if at.fault == nil {
			at.Listener, at.fault = unseal.Locate(&p.vault.Spec, pod, p.inputs)
		}
		if ip, err := netip.ParseAddr(pod.Status.PodIP); err == nil {
			at.address = wire.Target{Port: at.Port, PlainHTTP: p.vault.Spec.TLS.Disabled}.Address(ip)
		}
		places = append(places, at)
	}
	return places, nil
}

// externalPlaces gives every address to one agent.
func (p *pass) externalPlaces() []place {
	node, fault := p.externalNode()
	var places []place
	for _, address := range p.vault.Spec.External.Addresses {
		at := place{id: p.idOf(string(address), ""), fault: cmp.Or(unseal.Allowed(&p.settings.Get().Spec.Vault, address), fault)}
		if at.fault == nil {
			at.node = node
		}
		places = append(places, at)
	}
	return places
}

// externalNode keeps the node that has the job for as long as that is fit for it, so that the shares
// reach as few as can be.
func (p *pass) externalNode() (string, error) {
	allowed := p.settings.Get().Spec.Vault.ExternalNodes
	if allowed == nil {
		return "", reason.Errorf(reason.NoEligibleNode, "no node may reach Vaults outside the cluster: ask the cluster's admin to set ClusterConfig's vault.externalNodes")
	}
	selector, err := allowed.Compile()
	if err != nil {
		return "", reason.Errorf(reason.NoEligibleNode, "ClusterConfig's vault.externalNodes: %w", err)
	}
	var list corev1.NodeList
	if err := p.client.List(p.ctx, &list, client.MatchingLabelsSelector{Selector: selector}, client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("listing Nodes: %w", err)
	}
	current := ""
	for _, s := range p.vault.Status.Servers {
		current = cmp.Or(current, s.Node)
	}
	// The hash spreads Vaults over nodes, and gives each leader the same order.
	rank := map[string]uint64{}
	var nodes []string
	for i := range list.Items {
		name := list.Items[i].Name
		if nodes = append(nodes, name); name != current {
			rank[name] = 1 + uint64(crc32.ChecksumIEEE([]byte(name+unseal.Owner(p.vault))))
		}
	}
	slices.SortFunc(nodes, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })

	for _, node := range nodes {
		// A new leader gives the agent time to find it.
		if !p.connected(node) && (node != current || p.now.Sub(p.since) >= patience) {
			continue
		}
		if unseal.Entitled(&p.vault.Spec, standingOf(node, p.fleet.Standing(node))) == nil && p.barred(node) == nil {
			return node, nil
		}
	}
	p.seeksNode = true
	return "", reason.Errorf(reason.NoEligibleNode, "ClusterConfig's vault.externalNodes selects no node that is trusted, has an approved TPM and a connected agent, and can open these shares")
}

func (p *pass) connected(node string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lines[node] != nil
}
