package network_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

func TestWhatIsImportedFromKarydiaTakesEffect(t *testing.T) {
	s := newScene(t)
	for kind, plural := range map[string]string{"KarydiaConfig": "karydiaconfigs", "KarydiaNetworkPolicy": "karydianetworkpolicies"} {
		s.ApplyForTest(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.karydia.gardener.cloud}
spec:
  group: karydia.gardener.cloud
  scope: Cluster
  names: {kind: %[1]s, plural: %[2]s}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`, kind, plural))
	}
	const file = "../../pkg/karydia/testdata/karydia.yaml"
	sample, err := os.ReadFile(file)
	s.Must(err)
	s.Eventually("karydia's kinds", func() error { return s.Testbed.Apply(t.Context(), string(sample)) })

	fromCluster := s.Plinth("import", "--from", "karydia")
	equal(t, "from a file and from the cluster", s.Plinth("import", file), fromCluster)
	s.contains(fromCluster.Stderr, "Not carried over: KarydiaConfig karydia-config: spec.seccompProfile")

	baselines, _, _ := strings.Cut(fromCluster.Stdout, "---\napiVersion: plinth.dev/v1alpha1\nkind: ClusterConfig")
	t.Cleanup(func() {
		s.Delete(baselines)
		s.WaitGone("no-system", &v1alpha1.NetworkBaseline{})
		s.WaitGone("closed", &v1alpha1.NetworkBaseline{})
	})
	s.configure("null")
	s.Apply(fromCluster.Stdout)
	s.has("lab", "plinth-no-system")
	s.contains(s.MustPlinth("explain", "namespace", "lab"), "plinth-no-system is in place")
}
