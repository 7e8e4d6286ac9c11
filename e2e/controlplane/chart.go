package controlplane

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/process"
)

// Release is what the chart's values say of how Plinth's programs must be started.
type Release struct {
	Taints struct {
		Unverified string `json:"unverified"`
		Untrusted  string `json:"untrusted"`
	} `json:"taints"`
	Features map[string]struct {
		Enabled bool `json:"enabled"`
	} `json:"features"`

	objects []*unstructured.Unstructured
}

// EnabledFeatures returns the names of the features that are on, sorted.
func (r *Release) EnabledFeatures() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.Features)), func(name string) bool { return !r.Features[name].Enabled })
}

// Release returns the installed release, or nil.
func (cp *ControlPlane) Release() *Release {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return cp.release
}

// everyRight widens the features whose rights the chart's user must spell out.
const everyRight = `
features:
  vault: {namespaces: ["*"]}
  propagation:
    namespaces: ["*"]
    push: [{apiGroups: ["*"], resources: ["*"]}]
    pull: [{apiGroups: ["*"], resources: ["*"]}]
`

// namespace admits the agent's pods, which mount paths of the host.
const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: ` + Namespace + `,
  labels: {pod-security.kubernetes.io/enforce: privileged}}}`

// InstallChart installs or upgrades the chart, with values (YAML documents) over those of the options,
// and returns once its CRDs are served and its admission policies act. Hooks are not run. Workloads
// are only checked, by a dry run: on a testbed, the programs run outside pods.
func (cp *ControlPlane) InstallChart(ctx context.Context, values ...string) error {
	release, manifests, err := cp.render(slices.Concat(cp.options.Values, values))
	if err != nil {
		return fmt.Errorf("rendering the chart: %w", err)
	}
	if err := cp.Apply(ctx, namespace); err != nil {
		return err
	}
	for _, manifest := range manifests {
		if err := cp.eachObject(manifest.Content, Namespace, func(object *unstructured.Unstructured) error {
			if kind := object.GetKind(); kind == "Deployment" || kind == "DaemonSet" {
				return cp.apply(ctx, object, "helm", client.DryRunAll)
			}
			release.objects = append(release.objects, object)
			return cp.apply(ctx, object, "helm")
		}); err != nil {
			return fmt.Errorf("installing %s: %w", manifest.Name, err)
		}
	}
	if err := cp.replaceRelease(ctx, release); err != nil {
		return err
	}
	if err := cp.AwaitAdmission(ctx); err != nil {
		return err
	}
	return process.Poll(ctx, "the chart's CRDs", func(context.Context) error { return cp.crdsServed(release) })
}

// replaceRelease deletes what only the release before had.
func (cp *ControlPlane) replaceRelease(ctx context.Context, release *Release) error {
	cp.mu.Lock()
	old := cp.release
	cp.release = release
	cp.mu.Unlock()
	if old == nil {
		return nil
	}
	for _, object := range old.objects {
		kept := slices.ContainsFunc(release.objects, func(o *unstructured.Unstructured) bool {
			return o.GetKind() == object.GetKind() && client.ObjectKeyFromObject(o) == client.ObjectKeyFromObject(object)
		})
		if kept || object.GetAnnotations()["helm.sh/resource-policy"] == "keep" {
			continue
		}
		if err := cp.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (cp *ControlPlane) render(documents []string) (*Release, []releaseutil.Manifest, error) {
	root, err := checkout.Root()
	if err != nil {
		return nil, nil, err
	}
	chart, err := loader.Load(filepath.Join(root, checkout.ChartDir))
	if err != nil {
		return nil, nil, err
	}
	features, err := common.Values(chart.Values).Table("features")
	if err != nil {
		return nil, nil, err
	}
	defaults := []string{everyRight}
	for name := range features {
		defaults = append(defaults, fmt.Sprintf("features: {%s: {enabled: true}}", name))
	}
	var overrides map[string]any
	for _, document := range append(defaults, documents...) {
		next, err := loader.LoadValues(strings.NewReader(document))
		if err != nil {
			return nil, nil, err
		}
		overrides = loader.MergeMaps(overrides, next)
	}
	capabilities, err := capabilities(cp.Clientset)
	if err != nil {
		return nil, nil, err
	}
	top, err := util.ToRenderValues(chart, overrides,
		common.ReleaseOptions{Name: "plinth", Namespace: Namespace, Revision: 1, IsInstall: true}, capabilities)
	if err != nil {
		return nil, nil, err
	}
	files, err := engine.RenderWithClient(chart, top, cp.Config)
	if err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return path.Base(name) == "NOTES.txt" })
	_, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, nil, err
	}
	merged, err := yaml.Marshal(top["Values"])
	if err != nil {
		return nil, nil, err
	}
	release := &Release{}
	return release, manifests, yaml.Unmarshal(merged, release)
}

// capabilities lists each API version, alone and with each of its kinds, as `helm install` does.
func capabilities(server discovery.DiscoveryInterface) (*common.Capabilities, error) {
	version, err := server.ServerVersion()
	if err != nil {
		return nil, err
	}
	_, lists, err := server.ServerGroupsAndResources()
	if err != nil {
		return nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = common.KubeVersion{Version: version.GitVersion, Major: version.Major, Minor: version.Minor}
	capabilities.APIVersions = nil
	for _, list := range lists {
		capabilities.APIVersions = append(capabilities.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			capabilities.APIVersions = append(capabilities.APIVersions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return capabilities, nil
}

// crdsServed asks discovery, which clients go by, and which lags behind a CRD's Established condition.
func (cp *ControlPlane) crdsServed(release *Release) error {
	_, lists, err := cp.Clientset.ServerGroupsAndResources()
	if err != nil {
		return err
	}
	served := map[string]bool{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			served[resource.Name+"."+path.Dir(list.GroupVersion)] = true
		}
	}
	for _, object := range release.objects {
		if object.GetKind() == "CustomResourceDefinition" && !served[object.GetName()] {
			return fmt.Errorf("%s is not served", object.GetName())
		}
	}
	return nil
}
