package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/catalog"
	"plinth.dev/plinth/pkg/chart"
)

// Builder makes the releases of one addon. It is not safe for concurrent use.
type Builder struct {
	Store Store
	// API is asked what it serves, for a chart that wants to know.
	API kubernetes.Interface

	// archive is the last chart fetched, so that an edit of the values needs no registry.
	archive []byte
	digest  string
}

// Build renders input as the successor of running, which is nil for an install, and refuses a change that
// is not safe unless the Addon allows it. RefusalOf explains its errors.
func (b *Builder) Build(ctx context.Context, addon *v1alpha1.Addon, input *Input, running *Release, now time.Time) (*Release, error) {
	request := &chart.Request{Release: input.Name, Namespace: string(input.Content.Namespace), Revision: 1, Values: input.Values, Now: now}
	if running != nil {
		request.Revision, request.Generated = running.Revision+1, running.Generated
	}
	if err := b.load(ctx, &input.Content, request); err != nil {
		return nil, fmt.Errorf("getting the chart: %w", err)
	}
	rendered, err := chart.Render(ctx, request)
	if err == nil && rendered.NeedsCluster {
		if request.Cluster, err = b.describe(ctx); err == nil {
			rendered, err = chart.Render(ctx, request)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("rendering the chart: %w", err)
	}
	release, err := newRelease(Record{
		Input: *input, Revision: request.Revision, Chart: rendered.Name, Version: rendered.Version,
		Manifests: rendered.Objects, Generated: rendered.Generated, Frozen: rendered.Frozen, Private: rendered.Private,
	})
	if err != nil {
		return nil, &Refusal{Invalid, errors.New(rendered.Private.Hide(err.Error()))}
	}
	// The status stands in for a record that was lost.
	before := Record{Chart: addon.Status.Chart, Version: addon.Status.TargetVersion}
	if running != nil {
		before = running.Record
	}
	if err := checkChange(&before, &release.Record, &addon.Spec); err != nil {
		return nil, err
	}
	return release, nil
}

func (b *Builder) load(ctx context.Context, content *v1alpha1.AddonContent, request *chart.Request) error {
	source := content.Chart
	if source == nil {
		entry, err := catalog.Get(content.Catalog)
		if err == nil {
			request.Files = entry.Files
		}
		return err
	}
	if b.digest != source.Digest {
		archive, err := b.fetch(ctx, source)
		if err != nil {
			return err
		}
		b.archive, b.digest = archive, source.Digest
	}
	request.Archive, request.EmptyLookups = b.archive, source.EmptyLookups
	return nil
}

func (b *Builder) fetch(ctx context.Context, source *v1alpha1.ChartSource) ([]byte, error) {
	if source.ConfigMap != "" {
		configMap, err := b.Store.ConfigMap(ctx, source.ConfigMap)
		if err != nil {
			return nil, err
		}
		for _, archive := range configMap.BinaryData {
			if chart.Digest(archive) == source.Digest {
				return archive, nil
			}
		}
		return nil, fmt.Errorf("nothing in the binaryData of ConfigMap %s has the digest %s", source.ConfigMap, source.Digest)
	}
	var access chart.Access
	if source.Secret != "" {
		secret, err := b.Store.Secret(ctx, source.Secret)
		if err != nil {
			return nil, err
		}
		access = chart.Access{Username: string(secret.Data["username"]), Password: string(secret.Data["password"]), CA: secret.Data["ca.crt"]}
		if access.Password == "" && access.CA == nil {
			return nil, fmt.Errorf("the Secret %s has neither username and password nor ca.crt", source.Secret)
		}
	}
	return chart.Fetch(ctx, source, access)
}

// describe asks afresh each time, since the addon before this one may have just added a kind.
func (b *Builder) describe(ctx context.Context) (*chart.Cluster, error) {
	var cluster chart.Cluster
	var group errgroup.Group
	group.Go(func() error {
		system, err := b.API.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err == nil {
			cluster.ID = string(system.UID)
		}
		return err
	})
	group.Go(func() error {
		version, err := b.API.Discovery().ServerVersion()
		if err == nil {
			cluster.Version = version.GitVersion
		}
		return err
	})
	group.Go(func() error {
		// An extension API server that is down, which may be this very addon, must not hold up every chart.
		_, lists, err := b.API.Discovery().ServerGroupsAndResources()
		if broken, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
			for version := range broken.Groups {
				cluster.APIs = append(cluster.APIs, version.String())
			}
			err = nil
		}
		for _, list := range lists {
			cluster.APIs = append(cluster.APIs, list.GroupVersion)
			for _, resource := range list.APIResources {
				cluster.APIs = append(cluster.APIs, list.GroupVersion+"/"+resource.Kind)
			}
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("asking the cluster what it serves: %w", err)
	}
	return &cluster, nil
}

func checkChange(before, after *Record, spec *v1alpha1.AddonSpec) error {
	if before.Chart == "" {
		return nil
	}
	if before.Chart != after.Chart {
		return refuse(Unsafe, "the chart %s cannot replace %s; delete the addon and create it again", after.Chart, before.Chart)
	}
	// Helm has checked that each is a version.
	was, _ := semver.NewVersion(before.Version)
	now, _ := semver.NewVersion(after.Version)
	if allowed, _ := semver.NewVersion(spec.DowngradeTo); was != nil && now.LessThan(was) && (allowed == nil || !allowed.Equal(now)) {
		return refuse(Unsafe, "%s to %s is a downgrade; to go ahead, set downgradeTo: %[2]s", before.Version, after.Version)
	}
	for _, path := range slices.Sorted(maps.Keys(before.Frozen)) {
		if cmp.Or(after.Frozen[path], before.Frozen[path]) != before.Frozen[path] && !slices.Contains(spec.Unfreeze, path) {
			return refuse(Unsafe, "the chart says that the value %s is unsafe to change; to go ahead, add it to unfreeze", path)
		}
	}
	return nil
}
