package cleanup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/pager"

	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/quarantine"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// ofTheChart leaves out look-alikes that an addon or a hub has applied.
	ofTheChart = "app.kubernetes.io/name=plinth,!" + apply.Label
	// shutdown is a pod's default grace period, and a little more.
	shutdown = 35 * time.Second
)

// list returns no objects of a resource that the cluster does not serve.
func (r *run) list(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) (found []*metav1.PartialObjectMetadata, err error) {
	err = pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.objects.Resource(resource).Namespace(namespace).List(ctx, options)
	}).EachListItemWithAlloc(ctx, metav1.ListOptions{LabelSelector: selector}, func(object runtime.Object) error {
		found = append(found, object.(*metav1.PartialObjectMetadata))
		return nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	return found, nil
}

// remove deletes an object if it exists, and records that.
func (r *run) remove(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) error {
	err := r.objects.Resource(resource).Namespace(namespace).Delete(ctx, name, metav1.DeleteOptions{})
	if err == nil {
		r.Deleted = append(r.Deleted, resource.Resource+"/"+name)
	} else if !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting %s %s: %w", resource.Resource, name, err)
	}
	return nil
}

// removeCharts deletes the chart's objects of some resources.
func (r *run) removeCharts(ctx context.Context, namespace string, resources ...schema.GroupVersionResource) error {
	var errs []error
	for _, resource := range resources {
		found, err := r.list(ctx, resource, namespace, ofTheChart)
		errs = append(errs, err)
		for _, object := range found {
			if strings.HasPrefix(object.Name, "plinth") {
				errs = append(errs, r.remove(ctx, resource, namespace, object.Name))
			}
		}
	}
	return errors.Join(errs...)
}

// stop ends the programs. It also takes away their right to write Nodes, since a pod may be slow to end.
func (r *run) stop(ctx context.Context) error {
	apps, bindings := appsv1.SchemeGroupVersion, rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings")
	if err := errors.Join(
		r.removeCharts(ctx, r.Namespace, apps.WithResource("deployments"), apps.WithResource("daemonsets")),
		r.remove(ctx, bindings, "", "plinth-agent"), r.remove(ctx, bindings, "", "plinth-aggregator"),
	); err != nil {
		return err
	}
	deadline := time.Now().Add(shutdown)
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pods, err := r.list(ctx, corev1.SchemeGroupVersion.WithResource("pods"), r.Namespace, ofTheChart+",app.kubernetes.io/component=aggregator")
		if len(pods) > 0 && time.Now().Before(deadline) {
			return false, nil
		}
		for _, pod := range pods {
			r.Lingering = append(r.Lingering, pod.Name)
		}
		return true, err
	})
}

func (r *run) dropAdmission(ctx context.Context) error {
	v1 := admissionv1.SchemeGroupVersion
	beta := schema.GroupVersion{Group: v1.Group, Version: "v1beta1"}
	return r.removeCharts(ctx, "",
		v1.WithResource("validatingwebhookconfigurations"), v1.WithResource("mutatingwebhookconfigurations"),
		v1.WithResource("validatingadmissionpolicybindings"), v1.WithResource("validatingadmissionpolicies"),
		v1.WithResource("mutatingadmissionpolicybindings"), v1.WithResource("mutatingadmissionpolicies"),
		beta.WithResource("mutatingadmissionpolicybindings"), beta.WithResource("mutatingadmissionpolicies"))
}

func (r *run) dropQuarantine(ctx context.Context) error {
	cluster, err := apply.Connect(ctx, r.cluster.Config, apply.Options{})
	if err != nil {
		return err
	}
	served, err := quarantine.Served(ctx, cluster)
	for _, resource := range served {
		err = errors.Join(err, r.remove(ctx, resource.GroupVersionResource, "", quarantine.DenyName))
	}
	return err
}

// dropState deletes what the aggregator made for itself, its keys among them.
func (r *run) dropState(ctx context.Context) error {
	core := corev1.SchemeGroupVersion
	return errors.Join(
		r.remove(ctx, core.WithResource("secrets"), r.Namespace, wire.EndpointName),
		r.remove(ctx, core.WithResource("configmaps"), r.Namespace, wire.EndpointName),
		r.remove(ctx, core.WithResource("configmaps"), r.Namespace, "plinth-settings"),
		r.remove(ctx, coordinationv1.SchemeGroupVersion.WithResource("leases"), r.Namespace, wire.EndpointName),
		r.dropEnrollments(ctx))
}
