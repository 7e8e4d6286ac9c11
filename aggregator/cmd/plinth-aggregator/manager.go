package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"plinth.dev/plinth/aggregator/agents"
	"plinth.dev/plinth/aggregator/endpoint"
	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/version"
	"plinth.dev/plinth/pkg/wire"
)

// newManager returns a manager whose controllers run only while it holds the Lease.
func newManager(o *options) (manager.Manager, error) {
	config, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	// Each controller bounds its requests in flight, and the API server's flow control does the rest.
	config.QPS, config.UserAgent = -1, "plinth-aggregator/"+version.String()

	kinds := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(kinds), v1alpha1.AddToScheme(kinds)); err != nil {
		return nil, err
	}
	lock, err := newLock(config, o)
	if err != nil {
		return nil, err
	}
	here := map[string]cache.Config{o.namespace: {}}
	ours := cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", endpoint.WebhookName)}
	mgr, err := manager.New(config, manager.Options{
		Scheme: kinds,
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Node{}:      {Transform: slim(fleet.SlimNode)},
				&corev1.Pod{}:       {Namespaces: here, Transform: slim(agents.SlimPod)},
				&corev1.ConfigMap{}: {Namespaces: here},

				&admissionv1.ValidatingWebhookConfiguration{}: ours,
				&admissionv1.MutatingWebhookConfiguration{}:   ours,
			},
		},
		Client:         client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
		LeaderElection: true, LeaderElectionID: wire.EndpointName, LeaderElectionResourceLockInterface: lock,
		LeaderElectionReleaseOnCancel: true,
		// A leader that cannot fill its caches or keep its Lease exits, so being up is being healthy.
		Metrics: metricsserver.Options{BindAddress: o.metrics, ExtraHandlers: map[string]http.Handler{
			"/healthz": healthz.CheckHandler{Checker: healthz.Ping}, "/readyz": healthz.CheckHandler{Checker: healthz.Ping},
		}},
		PprofBindAddress: o.profiler,
	})
	if err != nil {
		return nil, err
	}
	return mgr, registerMetrics(mgr)
}

func newLock(config *rest.Config, o *options) (resourcelock.Interface, error) {
	config = rest.CopyConfig(config)
	// Half the time that a leader has to renew, so that one hung request does not cost it the Lease.
	config.Timeout = 5 * time.Second
	leases, err := coordinationv1.NewForConfig(config)
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: wire.EndpointName},
		Client:    leases,
		// A restart under the same identity changes nothing else in the Lease, and a hub must tell the two apart.
		Labels:     map[string]string{v1alpha1.TermLabel: string(uuid.NewUUID())},
		LockConfig: resourcelock.ResourceLockConfig{Identity: cmp.Or(o.identity, o.pod, string(uuid.NewUUID()))},
	}, err
}

func slim[T any](reduce func(*T) *T) toolscache.TransformFunc {
	return func(object any) (any, error) {
		if typed, ok := object.(*T); ok {
			return reduce(typed), nil
		}
		return object, nil
	}
}

func registerMetrics(mgr manager.Manager) error {
	leader := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "plinth_leader", Help: "1 on the active aggregator, 0 on a standby."}, func() float64 {
		select {
		case <-mgr.Elected():
			return 1
		default:
			return 0
		}
	})
	build := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "plinth_build_info", Help: "The running build.", ConstLabels: prometheus.Labels{"version": version.String()},
	}, func() float64 { return 1 })
	return errors.Join(metrics.Registry.Register(leader), metrics.Registry.Register(build))
}
