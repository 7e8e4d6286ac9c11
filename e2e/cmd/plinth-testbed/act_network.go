package main

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/quarantine"
)

func init() {
	acts = append(acts, act{order: 30, name: "network", title: "Namespaces get baselines, and an untrusted node is cut off", play: playNetwork})
}

const (
	blueBaseline = `
apiVersion: plinth.dev/v1alpha1
kind: NetworkBaseline
metadata: {name: blue}
spec:
  namespaceSelector: {matchLabels: {team: blue}}
  preset: own-namespace
`
	openDoor = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open-door, namespace: storefront}
spec:
  podSelector: {}
  ingress: [{ports: [{port: 8080}]}]
`
	// The budget keeps the pod on its node through a drain, which is when a quarantine matters.
	guardedPod = `
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: cart, namespace: storefront}, spec: {minAvailable: 1, selector: {}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cart, namespace: storefront}, spec: {nodeName: node-3, containers: [{name: app, image: cart}]}}
`
)

func playNetwork(s *stage) {
	policyExists := func() error {
		return s.bed.Client.Get(s.ctx, testbed.Key("storefront/plinth-blue"), &networkingv1.NetworkPolicy{})
	}
	s.say("A baseline keeps a NetworkPolicy in every namespace that it selects, and puts back one that is deleted.")
	s.apply(blueBaseline)
	s.do(func() error {
		if err := s.bed.CreateNamespace(s.ctx, "storefront", map[string]string{"team": "blue"}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	})
	s.await("the policy", policyExists)
	s.kubectl("delete", "networkpolicy", "plinth-blue", "-n", "storefront", "--wait=false")
	s.await("the policy to return", policyExists)
	s.kubectl("get", "networkpolicies", "-n", "storefront")

	s.say("Policies only add permissions. A tenant's own is left alone, and named.")
	s.apply(openDoor)
	s.expect(s.plinth("explain", "namespace", "storefront"), "open-door")

	s.say("With quarantine on, node-3 fails attestation while a disruption budget keeps a pod on it.")
	s.kubectl("patch", "trustpolicy", testbed.PolicyName, "--type=merge", "-p", `{"spec":{"quarantine":true}}`)
	s.do(func() error { return s.bed.Apply(s.ctx, guardedPod) })
	s.do(func() error { _, err := s.bed.AwaitPod(s.ctx, "storefront/cart", corev1.PodRunning); return err })
	s.verb("extend", "node-3", "9")
	awaitQuarantine(s, true)
	s.kubectl("get", "pods", "-n", "storefront", "--show-labels")

	s.say("The baselines' policies refuse that label. This cluster has no cluster-wide deny, so Plinth names what escapes.")
	s.expect(s.plinth("explain", "node", "node-3"), "storefront/open-door")

	s.say("A good boot lifts the quarantine.")
	s.verb("reboot", "node-3")
	s.awaitVerdict("node-3", v1alpha1.Trusted)
	awaitQuarantine(s, false)
	s.kubectl("get", "pods", "-n", "storefront", "--show-labels")
	s.kubectl("patch", "trustpolicy", testbed.PolicyName, "--type=merge", "-p", `{"spec":{"quarantine":null}}`)
	s.do(func() error { return errors.Join(s.bed.Delete(s.ctx, guardedPod), s.bed.Delete(s.ctx, openDoor)) })
}

func awaitQuarantine(s *stage, quarantined bool) {
	s.await("the quarantine label", func() error {
		var pod corev1.Pod
		err := s.bed.Client.Get(s.ctx, testbed.Key("storefront/cart"), &pod)
		if err == nil && quarantine.Labelled(&pod) != quarantined {
			err = fmt.Errorf("the pod's labels are %v", pod.Labels)
		}
		return err
	})
}
