package main

import (
	"fmt"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

func init() {
	acts = append(acts, act{order: 20, name: "vault", title: "Vault unseals only on a trusted node", play: playVault})
}

func playVault(s *stage) {
	s.say("A real Vault starts, sealed, in a pod on node-1. This says where its key shares are.")
	s.do(func() error { return startVault(s.ctx, s.bed, "node-1") })
	s.do(func() error { s.quote("\n" + theVault.Manifest()); return nil })
	s.say("node-1 is Trusted, so its agent is sent the shares.")
	showVault(s, v1alpha1.StateUnsealed, reason.Unsealed)

	s.say("node-2 boots with a changed kernel command line, and Vault's pod is forced onto it.")
	s.verb("reboot", "node-2", "--boot", "cmdline-changed")
	s.awaitVerdict("node-2", v1alpha1.Untrusted)
	s.do(func() error { return startVault(s.ctx, s.bed, "node-2") })
	showVault(s, v1alpha1.StateSealed, reason.NodeNotTrusted)

	s.say("After a good boot the node earns the shares. Each release and refusal is on record.")
	s.verb("reboot", "node-2", "--boot", "good")
	s.awaitVerdict("node-2", v1alpha1.Trusted)
	showVault(s, v1alpha1.StateUnsealed, reason.Unsealed)
	s.expect(s.kubectl("get", "events", "-n", "vault", "--field-selector", "involvedObject.kind=VaultUnseal",
		"-o", "custom-columns=REASON:.reason,MESSAGE:.message"), "SharesRefused")
}

// showVault waits until both the status and Vault itself say so.
func showVault(s *stage, state v1alpha1.SealState, why reason.Code) {
	s.do(func() error {
		return theVault.Await(s.ctx, func(status *v1alpha1.VaultUnsealStatus) error {
			sealed, err := theVault.Pods[0].Sealed(s.ctx)
			if err == nil && (sealed != (state == v1alpha1.StateSealed) || len(status.Servers) != 1 || status.Servers[0].State != state || status.Servers[0].Reason != why) {
				err = fmt.Errorf("want %s (%s), and Vault says sealed: %t", state, why, sealed)
			}
			return err
		})
	})
	s.expect(s.plinth("explain", "vault"), string(state))
}
