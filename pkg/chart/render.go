package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"plinth.dev/plinth/pkg/manifest"
)

const hookAnnotation = "helm.sh/hook"

var errRendered = fmt.Errorf("it renders to more than the limit of %d MiB", MaxRendered>>20)

// render runs in the worker.
func render(r *Request) (*Result, error) {
	c, err := load(r)
	if err != nil {
		return nil, err
	}
	if r.Cluster == nil && asksAboutCluster(c, r.Values) {
		return &Result{NeedsCluster: true}, nil
	}
	given, err := mergeValues(r.Values)
	if err != nil {
		return nil, err
	}
	// Helm adds the chart's defaults to these, and those are no secret.
	private := Private(nil).with(given)
	top, err := prepare(c, given, r)
	if err != nil {
		return nil, err
	}
	result := &Result{Name: c.Name(), Version: c.Metadata.Version, Frozen: frozen(c, top)}
	functions := newFunctions(r)
	crds := c.CRDObjects()
	functions.mark(c)
	files, err := engine.Engine{CustomTemplateFuncs: functions.all()}.RenderWithContext(context.Background(), c, top)
	if functions.made.size() > MaxGenerated {
		return nil, fmt.Errorf("it generates more than the limit of %d MiB of passwords, keys and the like", MaxGenerated>>20)
	}
	result.Generated, result.Private = functions.made, private.with(functions.made.values())
	if functions.refusal != nil {
		return nil, functions.refusal
	} else if err != nil {
		return nil, errors.New(result.Private.Hide(strings.Join(strings.Fields(err.Error()), " ")))
	}
	for _, crd := range crds {
		files[crd.Filename] = string(crd.File.Data)
	}
	if result.Objects, err = split(files); err != nil {
		return nil, errors.New(result.Private.Hide(err.Error()))
	}
	return result, nil
}

func load(r *Request) (c *helm.Chart, err error) {
	if r.Archive != nil {
		archive.MaxDecompressedChartSize = MaxUnpacked
		c, err = loader.LoadArchive(bytes.NewReader(r.Archive))
	} else {
		var files []*archive.BufferedFile
		for _, name := range slices.Sorted(maps.Keys(r.Files)) {
			files = append(files, &archive.BufferedFile{Name: name, Data: r.Files[name]})
		}
		c, err = loader.LoadFiles(files)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a packaged Helm chart: %w", err)
	}
	if c.Metadata.APIVersion != helm.APIVersionV1 && c.Metadata.APIVersion != helm.APIVersionV2 {
		return nil, fmt.Errorf("its apiVersion is %q, where Plinth reads v1 and v2", c.Metadata.APIVersion)
	}
	if c.Metadata.Type == "library" {
		return nil, errors.New("it is a library chart, which installs nothing")
	}
	for _, needed := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(have *helm.Chart) bool { return have.Name() == needed.Name }) {
			return nil, fmt.Errorf("its dependency %s is not in the archive; package it with --dependency-update", needed.Name)
		}
	}
	return c, nil
}

// asksAboutCluster spares most small charts the cost of discovery. Values count, since tpl can run them.
func asksAboutCluster(c *helm.Chart, values []ValuesFile) bool {
	asks := func(data []byte) bool {
		return bytes.Contains(data, []byte("Capabilities")) || bytes.Contains(data, []byte(clusterSeed))
	}
	return c.Metadata.KubeVersion != "" ||
		slices.ContainsFunc(c.Raw, func(f *common.File) bool { return asks(f.Data) }) ||
		slices.ContainsFunc(values, func(f ValuesFile) bool { return asks(f.Data) }) ||
		slices.ContainsFunc(c.Dependencies(), func(sub *helm.Chart) bool { return asksAboutCluster(sub, nil) })
}

func mergeValues(files []ValuesFile) (map[string]any, error) {
	merged := map[string]any{}
	for _, file := range files {
		values, err := loader.LoadValues(transform.NewReader(bytes.NewReader(file.Data), unicode.BOMOverride(transform.Nop)))
		if err != nil {
			// The parser's words may quote the file.
			return nil, fmt.Errorf("%s is not a YAML map of values", file.Name)
		}
		merged = loader.MergeMaps(merged, values)
	}
	return merged, nil
}

// prepare returns what the templates see.
func prepare(c *helm.Chart, given map[string]any, r *Request) (common.Values, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if r.Cluster != nil {
		version, err := common.ParseKubeVersion(r.Cluster.Version)
		if err != nil {
			return nil, fmt.Errorf("reading the cluster's version: %w", err)
		}
		capabilities.KubeVersion, capabilities.APIVersions = *version, r.Cluster.APIs
		if wanted := c.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
			return nil, fmt.Errorf("it needs Kubernetes %s, and the cluster has %s", wanted, r.Cluster.Version)
		}
	}
	if err := chartutil.ProcessDependencies(c, given); err != nil {
		return nil, fmt.Errorf("choosing its dependencies: %w", err)
	}
	release := common.ReleaseOptions{Name: r.Release, Namespace: r.Namespace, Revision: r.Revision, IsInstall: r.Revision <= 1, IsUpgrade: r.Revision > 1}
	top, err := util.ToRenderValuesWithSchemaValidation(c, given, release, capabilities, true)
	if err != nil {
		return nil, errors.New("the values of a subchart must be a map")
	}
	return top, validate(c, top["Values"].(common.Values), nil)
}

func frozen(c *helm.Chart, top common.Values) map[string]string {
	values := map[string]string{}
	for _, name := range strings.Fields(strings.ReplaceAll(c.Metadata.Annotations[FrozenAnnotation], ",", " ")) {
		// A value that is not there is null, and what was read from YAML is valid JSON.
		value, _, _ := unstructured.NestedFieldNoCopy(top["Values"].(common.Values), strings.Split(name, ".")...)
		data, _ := json.Marshal(value)
		values[name] = string(data)
	}
	return values
}

// split returns the objects that helm install would create.
func split(files map[string]string) (objects []json.RawMessage, err error) {
	size, expanded := 0, 0
	var hooks []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Base(name) == "NOTES.txt" {
			continue
		}
		if size += len(files[name]); size > MaxRendered {
			return nil, errRendered
		}
		found, err := manifest.Read(strings.NewReader(files[name]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, object := range found {
			hook, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", hookAnnotation)
			switch hook = strings.ToLower(strings.TrimSpace(hook)); hook {
			case "":
				data, err := json.Marshal(object.Object)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
				// YAML's aliases can multiply a file, and the process that gets the objects has no watchdog.
				if expanded += len(data); expanded > MaxRendered {
					return nil, errRendered
				}
				objects = append(objects, data)
			case "test", "test-success", "test-failure": // Only helm test runs these.
			default:
				hooks = append(hooks, fmt.Sprintf("%s %s (%s)", object.GetKind(), object.GetName(), hook))
			}
		}
		if len(objects) > MaxObjects {
			return nil, fmt.Errorf("it has more than the limit of %d objects", MaxObjects)
		}
	}
	if hooks != nil {
		return nil, fmt.Errorf("it needs hooks, which Plinth does not run; switch them off in its values: %s", strings.Join(hooks, ", "))
	}
	return objects, nil
}
