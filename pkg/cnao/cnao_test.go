package cnao

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/manifest"
)

func config(name, spec string) string {
	return "---\napiVersion: networkaddonsoperator.network.kubevirt.io/v1alpha1\nkind: NetworkAddonsConfig\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

func convert(t *testing.T, input string) (*Conversion, error) {
	t.Helper()
	objects, err := manifest.Read(strings.NewReader(input))
	if err != nil {
		t.Fatal(err)
	}
	return Convert(objects, "ns")
}

func TestConvert(t *testing.T) {
	c, err := convert(t, config("cluster", `multus: {}, linuxBridge: {}, ovs: null, macvtap: {devicePluginConfig: mine}, kubeMacPool: {}, nmstate: {}, multuss: {},
  imagePullPolicy: Never, selfSignConfiguration: {caRotateInterval: 168h0m0s}, tlsSecurityProfile: {type: Intermediate, intermediate: {}},
  placementConfiguration: {infra: {nodeSelector: {a: infra}}, workloads: {tolerations: [{operator: Exists}]}}`)+config("other", "ovs: {}")+
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: "+RangeConfigMap+"}, data: {RANGE_START: '02:aa:00:00:00:00', RANGE_END: '02:aa:ff:ff:ff:ff'}}")
	if err != nil {
		t.Fatal(err)
	}
	const onNodes = "placement: {workloads: {tolerations: [{operator: Exists}]}}"
	wanted := []string{
		"catalog: multus, adopt: true, " + onNodes,
		"catalog: linux-bridge, " + onNodes,
		"catalog: macvtap, values: {configMap: mine}, " + onNodes,
		`catalog: kubemacpool, placement: {infra: {nodeSelector: {a: infra}}}, values: {range: {start: '02:aa:00:00:00:00', end: '02:aa:ff:ff:ff:ff'},
  certificates: {caRotateInterval: 168h0m0s}, tls: {minVersion: VersionTLS12}}`,
	}
	if len(c.Objects) != len(wanted) {
		t.Fatalf("got %d addons", len(c.Objects))
	}
	for i, spec := range wanted {
		var want v1alpha1.AddonSpec
		if err := yaml.UnmarshalStrict([]byte("{namespace: ns, images: {pullPolicy: Never}, "+spec+"}"), &want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, c.Objects[i].(*v1alpha1.Addon).Spec); diff != "" {
			t.Error(diff)
		}
	}
	for i, want := range []string{"NetworkAddonsConfig other", "spec.multuss", "spec.nmstate", "spec.ovs: it is null"} {
		if len(c.LeftOut) != 4 || !strings.HasPrefix(c.LeftOut[i], want) {
			t.Errorf("want %s in %q", want, c.LeftOut)
		}
	}
}

func TestARangeThatIsNotKnownIsNamed(t *testing.T) {
	if c, err := convert(t, config("cluster", "kubeMacPool: {}")); err != nil || len(c.LeftOut) != 1 || !strings.Contains(c.LeftOut[0], RangeConfigMap) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestBadInput(t *testing.T) {
	for input, want := range map[string]string{
		config("cluster", "multus: true"):             "the spec of NetworkAddonsConfig cluster",
		config("cluster", "") + config("cluster", ""): "two NetworkAddonsConfigs",
	} {
		if _, err := convert(t, input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
