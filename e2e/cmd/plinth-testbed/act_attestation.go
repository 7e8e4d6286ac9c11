package main

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

func init() {
	acts = append(acts, act{order: 10, name: "attestation", title: "Pods follow the evidence", play: playAttestation})
}

// payments wants one pod on each trusted node, so a node that gets none leaves one Pending.
const payments = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: payments}
spec:
  replicas: 3
  selector: {matchLabels: {app: payments}}
  template:
    metadata: {labels: {app: payments}}
    spec:
      nodeSelector: {` + marks.Trusted + `: "true"}
      containers: [{name: app, image: payments, ports: [{containerPort: 8443, hostPort: 8443}]}]
`

func playAttestation(s *stage) {
	s.say("This workload requires the trusted label. The real scheduler places it, one pod to a node.")
	s.apply(payments)
	showPayments(s, "node-1", "node-2", "node-3")

	s.say("Someone edits node-2's kernel command line and reboots it. Secure Boot has no objection.")
	s.verb("reboot", "node-2", "--boot", "cmdline-changed")
	s.awaitVerdict("node-2", v1alpha1.Untrusted)
	s.kubectl("get", "nodereports")
	s.kubectl("get", "nodes", "-o", `custom-columns=NAME:.metadata.name,TAINTS:.spec.taints[*].key`)

	s.say("node-2 is drained and gets no more pods: the replacement waits.")
	showPayments(s, "node-1", "node-3")

	s.say("One command says why.")
	s.expect(s.plinth("explain", "node", "node-2"), "mitigations=off")

	s.say("A good boot restores the node, and the waiting pod is placed.")
	s.verb("reboot", "node-2", "--boot", "good")
	s.awaitVerdict("node-2", v1alpha1.Trusted)
	showPayments(s, "node-1", "node-2", "node-3")
	s.await("the fleet's counts, which follow the verdicts", func() error {
		var config v1alpha1.ClusterConfig
		var policy v1alpha1.TrustPolicy
		err := errors.Join(s.bed.Client.Get(s.ctx, testbed.Key(v1alpha1.ClusterConfigName), &config),
			s.bed.Client.Get(s.ctx, testbed.Key(testbed.PolicyName), &policy))
		if err == nil && (config.Status.Budget.Used != 0 || policy.Status.Nodes.Passing != 3) {
			err = fmt.Errorf("they are %+v and %+v", config.Status.Budget, policy.Status.Nodes)
		}
		return err
	})
	s.plinth("status")
	s.do(func() error { return s.bed.Delete(s.ctx, payments) })
}

// showPayments waits until pods run on just these nodes, and the scheduler has turned the others down.
func showPayments(s *stage, nodes ...string) {
	s.await(fmt.Sprintf("payments to run on %s alone", nodes), func() error {
		var pods corev1.PodList
		if err := s.bed.Client.List(s.ctx, &pods, client.InNamespace("default"), client.MatchingLabels{"app": "payments"}); err != nil {
			return err
		}
		var running []string
		refused := 0
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning {
				running = append(running, pod.Spec.NodeName)
			} else if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
				refused++
			}
		}
		if slices.Sort(running); !slices.Equal(running, nodes) || len(running)+refused != 3 {
			return fmt.Errorf("it runs on %s, and %d pods are unschedulable", running, refused)
		}
		return nil
	})
	s.kubectl("get", "pods", "-l", "app=payments", "-o", "custom-columns=NAME:.metadata.name,STATUS:.status.phase,NODE:.spec.nodeName")
}
