package propagation

import "plinth.dev/plinth/pkg/api/v1alpha1"

const kubeanAPI = "kubean.io/v1alpha1"

// presets holds the resources of each value of spec.preset.
var presets = map[string][]v1alpha1.PropagatedResource{
	"kubean": {{
		APIVersion: kubeanAPI, Kind: "Cluster", Selector: &v1alpha1.Selector{},
		References: []v1alpha1.FieldReference{
			{Path: "spec.hostsConfRef", Kind: "ConfigMap"},
			{Path: "spec.varsConfRef", Kind: "ConfigMap"},
			{Path: "spec.kubeconfRef", Kind: "ConfigMap"},
			{Path: "spec.preCheckRef", Kind: "ConfigMap"},
			{Path: "spec.sshAuthRef", Kind: "Secret"},
		},
	}, {
		APIVersion: kubeanAPI, Kind: "Manifest", Selector: &v1alpha1.Selector{}, Direction: v1alpha1.Pull,
		// It holds the passwords of the host's registries, which the hub has no use for.
		Omit: []v1alpha1.FieldPath{"spec.localService.imageRepoAuth"},
	}},
}
