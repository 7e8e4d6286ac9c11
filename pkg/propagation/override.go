package propagation

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

// maxCopied bounds what the copy operations of one patch may add.
const maxCopied = 1 << 20

type override struct {
	v1alpha1.ClusterOverride
	clusters labels.Selector
	patch    jsonpatch.Patch
}

func compileOverride(given v1alpha1.ClusterOverride) (o override, err error) {
	o = override{ClusterOverride: given, clusters: labels.Nothing()}
	if given.Merge == nil && len(given.Patch) == 0 {
		return o, errors.New("give merge or patch")
	}
	if given.ClusterSelector != nil {
		if o.clusters, err = given.ClusterSelector.Compile(); err != nil {
			return o, fmt.Errorf("clusterSelector: %w", err)
		}
	}
	data, err := json.Marshal(given.Patch)
	if err == nil && len(given.Patch) > 0 {
		o.patch, err = jsonpatch.DecodePatch(data)
	}
	if err != nil {
		return o, fmt.Errorf("patch: %w", err)
	}
	return o, nil
}

func (o *override) covers(cluster *v1alpha1.MemberCluster) bool {
	return o.Cluster == cluster.Name || o.clusters.Matches(labels.Set(cluster.Labels))
}

func (o *override) changes(source apply.Ref) bool {
	return o.Kind == source.Kind && (o.Name == "" || o.Name == source.Name) && (o.Namespace == "" || string(o.Namespace) == source.Namespace)
}

func (o *override) apply(object map[string]any) (map[string]any, error) {
	data, err := json.Marshal(object)
	if err == nil && o.Merge != nil {
		data, err = jsonpatch.MergePatch(data, o.Merge.Raw)
	}
	if err == nil && o.patch != nil {
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = maxCopied
		data, err = o.patch.ApplyWithOptions(data, options)
	}
	var patched map[string]any
	if err == nil {
		err = utiljson.Unmarshal(data, &patched)
	}
	if err == nil && patched == nil {
		err = errors.New("it leaves no object")
	}
	return patched, err
}
