package cli

import (
	"context"

	"github.com/urfave/cli/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/preflight"
)

// What features have added to the commands that they share, in the order of their files' names.
var (
	statusSections []section[struct{}]
	nodeSections   []section[nodeSubject]
	converters     []converter
	featureChecks  []preflight.Check
)

// topic names a section of status or of explain node.
type topic struct {
	// key is the section's key under "features" in the JSON output.
	key string
	// title is its heading in the text output.
	title string
	// feature is the key among the chart's features that it needs, if any. While that is off, the
	// section is not gathered and counts as disabled.
	feature string
}

// section gathers one topic about a subject, and returns the data and what renders them.
type section[Subject any] struct {
	topic
	gather func(context.Context, *kube.Cluster, Subject) (any, func(*page), error)
}

// registerStatusSection adds to status. Sections are gathered at the same time, and an error in one
// spoils no other. Keep to a few requests and a few lines (page.shortTable), whatever the fleet's size.
// If render writes nothing, the heading is left out too.
func registerStatusSection[T any](t topic, gather func(context.Context, *kube.Cluster) (T, error), render func(*page, T)) {
	statusSections = append(statusSections, section[struct{}]{t, func(ctx context.Context, cluster *kube.Cluster, _ struct{}) (any, func(*page), error) {
		data, err := gather(ctx, cluster)
		return data, func(p *page) { render(p, data) }, err
	}})
}

// nodeSubject is the node that is being explained.
type nodeSubject struct {
	name string
	// node is nil if the Node was deleted.
	node *corev1.Node
	// report is never nil; its status is empty if the aggregator has not seen the node.
	report *v1alpha1.NodeReport
}

// registerNodeSection adds to explain node, on the terms of registerStatusSection.
func registerNodeSection[T any](t topic, gather func(context.Context, *kube.Cluster, nodeSubject) (T, error), render func(*page, T)) {
	nodeSections = append(nodeSections, section[nodeSubject]{t, func(ctx context.Context, cluster *kube.Cluster, subject nodeSubject) (any, func(*page), error) {
		data, err := gather(ctx, cluster, subject)
		return data, func(p *page) { render(p, data) }, err
	}})
}

// converter turns another system's objects into Plinth's, for import.
type converter struct {
	// name is the other system's, as --from takes it: "karydia".
	name string
	// usage says in one line what becomes what.
	usage string
	// flags are added to import.
	flags []cli.Flag
	// claims reports whether an object from a file is this converter's. What nobody claims is listed as left out.
	claims func(*unstructured.Unstructured) bool
	// fetch reads the other system's objects from the cluster: none, and no error, if it is not there.
	fetch func(*session, *kube.Cluster) ([]*unstructured.Unstructured, error)
	// convert gets at least one object. It returns objects with their apiVersion and kind set, and one
	// line for each thing that it could not carry over.
	convert func(*session, []*unstructured.Unstructured) (objects []runtime.Object, leftOut []string, err error)
}

func registerConverter(c converter) { converters = append(converters, c) }

// registerCheck adds to preflight. A check that names a feature is skipped unless that feature is on;
// any other must also work before Plinth is installed. An error is shown as "could not tell".
func registerCheck(name, feature string, run func(context.Context, *kube.Cluster) ([]preflight.Finding, error)) {
	featureChecks = append(featureChecks, preflight.Check{Name: name, Feature: feature, Run: run})
}
