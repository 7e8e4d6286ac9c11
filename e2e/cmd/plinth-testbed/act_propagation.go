package main

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func init() {
	acts = append(acts, act{order: 50, name: "propagation", title: "Secrets go only to attested clusters", play: playPropagation})
}

const sharedSecret = `
apiVersion: v1
kind: Secret
metadata: {name: db-password, labels: {share: "yes"}}
stringData: {password: example}
---
apiVersion: plinth.dev/v1alpha1
kind: Propagation
metadata: {name: app-config}
spec:
  resources: [{apiVersion: v1, kind: Secret, namespace: default, selector: {matchLabels: {share: "yes"}}}]
  clusterSelector: {}
  trust: {minTrustedPercent: 100, onLoss: Withdraw, withdrawAfter: 0s}
`

func playPropagation(s *stage) {
	s.say("A second cluster joins as a member. It has its own Plinth, and one node.")
	s.verb("member", "add", "edge")
	s.plinth("cluster", "list")

	s.say("This Secret may go only to clusters whose nodes are all attested right now.")
	s.apply(sharedSecret)
	showEdge(s, v1alpha1.PlacementDelivered, 1)

	s.say("The member's node reboots with Secure Boot off. The hub takes the Secret back, and says to rotate it.")
	s.verb("reboot", "edge-node-1", "--boot", "secureboot-off")
	showEdge(s, v1alpha1.PlacementWithdrawn, 0)
	s.expect(s.plinth("explain", "propagation", "app-config"), "default/db-password")

	s.say("After a good boot the member gets it again.")
	s.verb("reboot", "edge-node-1", "--boot", "good")
	showEdge(s, v1alpha1.PlacementDelivered, 1)
	s.do(func() error { return s.bed.Delete(s.ctx, sharedSecret) })
}

// showEdge waits until the hub and the member agree on how many Secrets the member has.
func showEdge(s *stage, state v1alpha1.PlacementState, copies int32) {
	s.await(fmt.Sprintf("the Secret to be %s", state), func() error {
		var m v1alpha1.MemberCluster
		var p v1alpha1.Propagation
		var secrets corev1.SecretList
		edge := s.others[len(s.others)-1]
		if err := errors.Join(s.bed.Client.Get(s.ctx, testbed.Key("edge"), &m), s.bed.Client.Get(s.ctx, testbed.Key("app-config"), &p),
			edge.Client.List(s.ctx, &secrets, client.InNamespace("default"))); err != nil {
			return err
		}
		if placed := m.Status.Placements; len(placed) != 1 || placed[0].State != state || placed[0].Copies != copies ||
			len(secrets.Items) != int(copies) || p.Status.Held != 1-copies {
			return fmt.Errorf("the member has %d Secrets, and the hub says %+v", len(secrets.Items), placed)
		}
		return nil
	})
	s.command([]string{"kubectl", "--kubeconfig", "edge.kubeconfig", "get", "secrets"}, []int{0}, func() (testbed.Result, error) {
		return s.bed.Kubectl(s.ctx, "", "--kubeconfig", s.memberKubeconfig("edge"), "get", "secrets")
	})
}
