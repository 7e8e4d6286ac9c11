// Package cnao converts the cluster-network-addons-operator's NetworkAddonsConfig into Addons.
package cnao

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"plinth.dev/plinth/pkg/api/v1alpha1"
)

const (
	// DefaultNamespace is where the operator puts its addons.
	DefaultNamespace = "cluster-network-addons"
	// RangeConfigMap, in that namespace, holds the MAC range in use.
	RangeConfigMap = "kubemacpool-mac-range-config"
	// configName is the only one that the operator reads.
	configName = "cluster"
	// macvtapConfigMap is the one that the operator gives the device plugin unless told otherwise.
	macvtapConfigMap = "macvtap-deviceplugin-config"
)

// Resource is where a cluster serves NetworkAddonsConfigs.
var Resource = schema.GroupVersionResource{Group: "networkaddonsoperator.network.kubevirt.io", Version: "v1", Resource: "networkaddonsconfigs"}

// Claims reports whether Convert reads an object.
func Claims(object *unstructured.Unstructured) bool { return isConfig(object) || isRange(object) }

func isConfig(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Group: Resource.Group, Kind: "NetworkAddonsConfig"}
}

func isRange(object *unstructured.Unstructured) bool {
	return object.GetKind() == "ConfigMap" && object.GetName() == RangeConfigMap
}

// spec is what carries over of a NetworkAddonsConfig's. A field that is present switches its addon on.
type spec struct {
	Multus      *struct{} `json:"multus"`
	LinuxBridge *struct{} `json:"linuxBridge"`
	OVS         *struct{} `json:"ovs"`
	Macvtap     *struct {
		DevicePluginConfig string `json:"devicePluginConfig"`
	} `json:"macvtap"`
	KubeMacPool *struct {
		RangeStart string `json:"rangeStart"`
		RangeEnd   string `json:"rangeEnd"`
	} `json:"kubeMacPool"`
	ImagePullPolicy corev1.PullPolicy       `json:"imagePullPolicy"`
	Certificates    map[string]string       `json:"selfSignConfiguration"`
	Placement       v1alpha1.AddonPlacement `json:"placementConfiguration"`
	TLS             struct {
		Type   string `json:"type"`
		Custom struct {
			MinTLSVersion string   `json:"minTLSVersion"`
			Ciphers       []string `json:"ciphers"`
		} `json:"custom"`
	} `json:"tlsSecurityProfile"`
}

// uncatalogued says what to do about each of the operator's addons that the catalogue lacks.
var uncatalogued = map[string]string{
	"multusDynamicNetworks":  "install it as a chart; Plinth's deploy/examples/addons has one",
	"kubeSecondaryDNS":       "install it as a chart",
	"kubevirtIpamController": "install it as a chart",
	"nmstate":                "the operator no longer installs it either",
}

var carried = []string{"multus", "linuxBridge", "ovs", "macvtap", "kubeMacPool", "imagePullPolicy", "selfSignConfiguration", "placementConfiguration", "tlsSecurityProfile"}

// Conversion is what Convert makes.
type Conversion struct {
	Objects []runtime.Object
	// LeftOut has a line for each thing that was not carried over, and Advice for each thing to do.
	LeftOut, Advice []string
}

// Convert takes objects that Claims accepts, and the namespace for the Addons.
func Convert(objects []*unstructured.Unstructured, namespace string) (*Conversion, error) {
	c := &Conversion{}
	var config, inUse *unstructured.Unstructured
	for _, object := range objects {
		switch {
		case isRange(object):
			inUse = object
		case object.GetName() != configName:
			c.LeftOut = append(c.LeftOut, fmt.Sprintf("NetworkAddonsConfig %s: the operator reads only the one named %s", object.GetName(), configName))
		case config != nil:
			return nil, errors.New("there are two NetworkAddonsConfigs named " + configName)
		default:
			config = object
		}
	}
	if config == nil {
		return c, nil
	}
	fields, _, err := unstructured.NestedMap(config.Object, "spec")
	var s spec
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &s)
	}
	if err != nil {
		return nil, fmt.Errorf("the spec of NetworkAddonsConfig %s: %w", configName, err)
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(carried, field) {
			c.LeftOut = append(c.LeftOut, fmt.Sprintf("spec.%s: %s", field, cmp.Or(uncatalogued[field], "the operator has no such field")))
		} else if fields[field] == nil {
			c.LeftOut = append(c.LeftOut, fmt.Sprintf("spec.%s: it is null, which the operator takes as absent; {} switches an addon on", field))
		}
	}
	c.addAll(&s, inUse, namespace)
	return c, nil
}

type values = map[string]any

func (c *Conversion) addAll(s *spec, inUse *unstructured.Unstructured, namespace string) {
	add := func(name string, given values) *v1alpha1.Addon {
		addon := &v1alpha1.Addon{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Addon"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: v1alpha1.AddonSpec{AddonContent: v1alpha1.AddonContent{
				Catalog: name, Namespace: v1alpha1.NamespaceName(namespace), Images: v1alpha1.AddonImages{PullPolicy: s.ImagePullPolicy},
				Placement: v1alpha1.AddonPlacement{Workloads: s.Placement.Workloads},
			}},
		}
		if len(given) > 0 {
			data, _ := json.Marshal(given) // It holds only maps of strings.
			addon.Spec.Values = &runtime.RawExtension{Raw: data}
		}
		c.Objects = append(c.Objects, addon)
		return addon
	}
	if s.Multus != nil {
		// The operator leaves the CRD behind.
		add("multus", nil).Spec.Adopt = true
	}
	if s.LinuxBridge != nil {
		add("linux-bridge", nil)
	}
	if s.OVS != nil {
		add("ovs", nil)
	}
	if s.Macvtap != nil {
		if s.Macvtap.DevicePluginConfig == "" || s.Macvtap.DevicePluginConfig == macvtapConfigMap {
			add("macvtap", nil)
			c.Advice = append(c.Advice, "the operator's ConfigMap "+macvtapConfigMap+" goes with it; if it lists resources, put them in macvtap's values.resources")
		} else {
			add("macvtap", values{"configMap": s.Macvtap.DevicePluginConfig})
		}
	}
	if s.KubeMacPool != nil {
		add("kubemacpool", c.poolValues(s, inUse)).Spec.Placement = v1alpha1.AddonPlacement{Infra: s.Placement.Infra}
	}
	if c.Objects != nil {
		c.Advice = append(c.Advice, "delete the NetworkAddonsConfig and wait for its pods to go before you apply these, or two of each addon would run")
	}
}

func (c *Conversion) poolValues(s *spec, inUse *unstructured.Unstructured) values {
	given := values{}
	start, end := s.KubeMacPool.RangeStart, s.KubeMacPool.RangeEnd
	if start+end == "" && inUse != nil {
		start, _, _ = unstructured.NestedString(inUse.Object, "data", "RANGE_START")
		end, _, _ = unstructured.NestedString(inUse.Object, "data", "RANGE_END")
	}
	if start+end != "" {
		given["range"] = values{"start": start, "end": end}
	} else {
		c.LeftOut = append(c.LeftOut, "the MAC range that the operator chose: add its ConfigMap "+RangeConfigMap+" to the input, or Plinth chooses another")
	}
	if len(s.Certificates) > 0 {
		given["certificates"] = s.Certificates
	}
	profiles := map[string]string{"Old": "VersionTLS10", "Intermediate": "VersionTLS12", "Modern": "VersionTLS13", "Custom": s.TLS.Custom.MinTLSVersion}
	if version := profiles[s.TLS.Type]; version != "" {
		given["tls"] = values{"minVersion": version}
	}
	if len(s.TLS.Custom.Ciphers) > 0 {
		c.LeftOut = append(c.LeftOut, "spec.tlsSecurityProfile.custom.ciphers: they have OpenSSL's names; give Go's in kubemacpool's values.tls.cipherSuites")
	}
	return given
}
