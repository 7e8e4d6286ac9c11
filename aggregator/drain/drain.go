// Package drain evicts pods from the Untrusted nodes that hold a slot of the budget.
package drain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

const (
	// Pods are listed, not watched: a cache of all of them would dwarf the rest of the aggregator.
	// blockedRetry is how soon an eviction that a PodDisruptionBudget refused is tried again, and
	// sweep how soon a pod that got past the taint is found.
	blockedRetry = 3 * time.Second
	sweep        = 20 * time.Second
)

var evictions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "plinth_evictions_total", Help: "Attempts to evict a pod from an Untrusted node: evicted, blocked by a PodDisruptionBudget, or failed.",
}, []string{"result"})

// Options configures the controller.
type Options struct {
	Taints marks.TaintKeys
	Fleet  *fleet.Fleet
	Events events.EventRecorder
	// Self is the aggregator's own pod.
	Self types.NamespacedName
}

type drainer struct {
	Options
	cache client.Reader
	api   kubernetes.Interface
}

// Setup adds the controller to mgr.
func Setup(mgr manager.Manager, options Options) error {
	api, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	d := &drainer{Options: options, cache: mgr.GetClient(), api: api}
	return builder.ControllerManagedBy(mgr).Named("drain").
		WithOptions(controller.Options{MaxConcurrentReconciles: 4, RateLimiter: loop.Backoff[reconcile.Request]()}).
		For(&v1alpha1.NodeReport{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(o client.Object) bool {
			return withdrawing(o.(*v1alpha1.NodeReport))
		}))).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(d.allWithdrawing), builder.WithPredicates(
			predicate.LabelChangedPredicate{}, predicate.NewPredicateFuncs(requiresTrust))).
		Complete(reconcile.AsReconciler(mgr.GetClient(), d))
}

func withdrawing(r *v1alpha1.NodeReport) bool {
	return r.Status.Enforcement.Withdrawal == v1alpha1.WithdrawalActive && r.Status.Node.Gone == nil
}

func requiresTrust(namespace client.Object) bool {
	return namespace.GetLabels()[marks.RequireTrusted] == "true"
}

func (d *drainer) allWithdrawing(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var reports v1alpha1.NodeReportList
	// A failure only leaves the nodes to their next sweep.
	_ = d.cache.List(ctx, &reports, client.UnsafeDisableDeepCopy)
	for i := range reports.Items {
		if withdrawing(&reports.Items[i]) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&reports.Items[i])})
		}
	}
	return requests
}

func (d *drainer) Reconcile(ctx context.Context, report *v1alpha1.NodeReport) (reconcile.Result, error) {
	if !withdrawing(report) {
		return reconcile.Result{}, nil
	}
	// Any version will do, since each eviction names its pod's UID; the API server then answers from its index.
	pods, err := d.api.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + report.Name, ResourceVersion: "0"})
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("listing the pods on node %s: %w", report.Name, err)
	}
	again := sweep
	var errs []error
	for i := range pods.Items {
		pod := &pods.Items[i]
		// The report may be out of date: the node may have been released, or have passed, since.
		standing := d.Fleet.Standing(report.Name)
		if standing.Enforcement.Withdrawal != v1alpha1.WithdrawalActive {
			return reconcile.Result{RequeueAfter: blockedRetry}, nil
		}
		var namespace corev1.Namespace
		if err := d.cache.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil {
			errs = append(errs, err)
			continue
		}
		if !d.mustLeave(pod, standing.Enforcement.Action, requiresTrust(&namespace)) {
			continue
		}
		blocked, err := d.evict(ctx, pod, standing.Finding)
		errs = append(errs, err)
		if blocked {
			again = blockedRetry
		}
	}
	if err := errors.Join(errs...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func (d *drainer) mustLeave(pod *corev1.Pod, action v1alpha1.Action, requiresTrust bool) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	// A pod's phase is no excuse: that is the kubelet's word, and the node reads a bound pod's Secrets.
	switch {
	case mirror || pod.DeletionTimestamp != nil:
		return false
	case pod.Namespace == d.Self.Namespace && pod.Name == d.Self.Name:
		// If a bad policy has failed every node that it may run on, it must stay up to see that mended.
		return false
	case requiresTrust && pod.Namespace != d.Self.Namespace:
		return true
	case action != v1alpha1.ActionDrain:
		return false
	}
	// As with kubectl drain, DaemonSets stay: the other pods need them to shut down. A pod that
	// tolerates the taint would only be scheduled here again.
	owner := metav1.GetControllerOf(pod)
	taint := d.Taints.UntrustedTaint(corev1.TaintEffectNoSchedule)
	return (owner == nil || owner.Kind != "DaemonSet") && !schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, false)
}

func (d *drainer) evict(ctx context.Context, pod *corev1.Pod, why v1alpha1.Finding) (blocked bool, err error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	// A refusal can carry Retry-After, which the client would otherwise sleep on, ten times over.
	err = d.api.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").Body(eviction).MaxRetries(0).Do(ctx).Error()
	switch {
	case err == nil:
		evictions.WithLabelValues("evicted").Inc()
		d.Events.Eventf(pod, nil, corev1.EventTypeWarning, "NodeUntrusted", "Evict", "Evicted from node %s, which is Untrusted (%s)", pod.Spec.NodeName, why.Reason)
	case apierrors.IsTooManyRequests(err):
		evictions.WithLabelValues("blocked").Inc()
		d.Events.Eventf(pod, nil, corev1.EventTypeWarning, "EvictionBlocked", "Evict", "Node %s is Untrusted, but a PodDisruptionBudget keeps this pod on it", pod.Spec.NodeName)
		return true, nil
	case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
		evictions.WithLabelValues("failed").Inc()
		return false, fmt.Errorf("evicting pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return false, nil
}
