package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func init() {
	acts = append(acts, act{order: 40, name: "addons", title: "An addon runs only on the nodes that qualify", play: playAddons})
}

const multusAddon = `
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: multus}
spec:
  catalog: multus
  nodes: {requireTrusted: true}
`

func playAddons(s *stage) {
	s.say("Multus comes from the catalogue, and only for Trusted nodes. The testbed plays its pods; no image is pulled.")
	s.apply(multusAddon)
	awaitMultus(s, "node-1", "node-2", "node-3")
	s.expect(s.plinth("addon", "list"), "has rolled out")

	s.say("An edit can be seen before it is made. This one would strand files on the hosts, so it would be refused.")
	edited := filepath.Join(s.bed.Dir, "multus.yaml")
	edit := "  values: {cni: {confDir: /etc/kubernetes/cni/net.d}}\n"
	s.quote("\n" + edit)
	s.do(func() error { return os.WriteFile(edited, []byte(multusAddon+edit), 0o600) })
	s.expect(s.plinth("addon", "diff", "-f", edited), "unsafe to change")

	s.say("node-2 fails attestation, and loses the addon.")
	s.verb("extend", "node-2", "9")
	awaitMultus(s, "node-1", "node-3")
	s.kubectl("get", "pods", "-n", "kube-system", "-o", "custom-columns=POD:.metadata.name,NODE:.spec.nodeName")
	s.expect(s.plinth("explain", "node", "node-2"), "withheld")

	s.say("A good boot brings it back.")
	s.verb("reboot", "node-2")
	s.awaitVerdict("node-2", v1alpha1.Trusted)
	awaitMultus(s, "node-1", "node-2", "node-3")
	s.kubectl("get", "addons")
}

// awaitMultus waits until Multus is Ready on exactly these nodes.
func awaitMultus(s *stage, nodes ...string) {
	s.await(fmt.Sprintf("Multus on %v", nodes), func() error {
		var pods corev1.PodList
		if err := s.bed.Client.List(s.ctx, &pods, client.MatchingLabels{"app.kubernetes.io/instance": "multus"}); err != nil {
			return err
		}
		var have []string
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning {
				have = append(have, pod.Spec.NodeName)
			}
		}
		if slices.Sort(have); !slices.Equal(have, nodes) {
			return fmt.Errorf("it runs on %v", have)
		}
		var multus v1alpha1.Addon
		if err := s.bed.Client.Get(s.ctx, client.ObjectKey{Name: "multus"}, &multus); err != nil {
			return err
		}
		if ready := multus.Status.Ready(); ready == nil || ready.Status != "True" || int(*multus.Status.Nodes) != len(nodes) {
			return fmt.Errorf("its condition is %+v", ready)
		}
		return nil
	})
}
