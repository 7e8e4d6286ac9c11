package kubelet

import (
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
)

// Every address is on loopback, so a test can listen on a pod's. Nodes take theirs from 127.64.0.0/16,
// and a /22 for their pods from 127.128.0.0/9.
const networks = 1 << 13

// The numbering starts at random, which keeps testbeds in other processes apart.
var (
	firstNetwork = rand.Uint32N(networks)
	usedNetworks atomic.Uint32
)

func nextNetwork() (node netip.Addr, pods netip.Prefix) {
	n := (firstNetwork + usedNetworks.Add(1)) % networks
	return netip.AddrFrom4([4]byte{127, 64, byte(n >> 7), byte(n&127) + 1}),
		netip.PrefixFrom(netip.AddrFrom4([4]byte{127, 128 | byte(n>>6), byte(n << 2), 0}), 22)
}

// addressPool deals out a node's pod addresses in rotation, so that a new pod does not get the
// address that an old one has just given up.
type addressPool struct {
	prefix netip.Prefix
	last   netip.Addr
}

// next returns "" if every address is taken.
func (p *addressPool) next(taken map[string]bool) string {
	for range 1 << (32 - p.prefix.Bits()) {
		if p.last = p.last.Next(); !p.prefix.Contains(p.last.Next()) {
			p.last = p.prefix.Addr().Next()
		}
		if !taken[p.last.String()] {
			return p.last.String()
		}
	}
	return ""
}
