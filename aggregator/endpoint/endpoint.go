// Package endpoint makes the active aggregator reachable: it keeps the keys in their Secret, and tells
// agents and the API server where the leader is and which CAs to expect.
package endpoint

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"plinth.dev/plinth/aggregator/keys"
	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/wire"
)

const (
	// WebhookName names both of the chart's webhook configurations.
	WebhookName = "plinth"
	// ActiveLabel is "true" on the leader's pod alone, and the Service selects on it. A standby stays
	// Ready, which a rollout needs, but is sent nothing.
	ActiveLabel = "plinth.dev/active"

	secretKey = "keys.json"
	// recheck notices a deleted Secret or a jump of the clock.
	recheck = time.Minute
)

var expiry = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "plinth_certificate_expiry_timestamp_seconds", Help: "When the leader's TLS certificate expires.",
}, nil)

// Options says where this aggregator is.
type Options struct {
	Namespace string
	// Pod is empty outside a pod.
	Pod string
	// Host is the IP address or name in Agents and HTTPS, which are host:port.
	Host, Agents, HTTPS string
	// KeyLifetime is how long a CA lasts.
	KeyLifetime time.Duration
	// Serving is closed once callers will be served.
	Serving <-chan struct{}
}

// Endpoint holds the keys in use.
type Endpoint struct {
	Options
	client  client.Client
	started string
	loop    loop.Loop
	current atomic.Pointer[inUse]
}

type inUse struct {
	certificate *tls.Certificate
	signer      jose.Signer
	keySet      []byte
}

var errNoKeys = errors.New("this aggregator has no keys yet")

// New adds the endpoint's controller to mgr, whose client must not cache Secrets.
func New(mgr manager.Manager, options Options) (*Endpoint, error) {
	e := &Endpoint{Options: options, client: mgr.GetClient(), started: time.Now().UTC().Format(time.RFC3339Nano)}
	return e, e.loop.Setup(mgr, "endpoint", e.pass,
		&corev1.ConfigMap{}, &admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{})
}

// Certificate returns the certificate to serve.
func (e *Endpoint) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := e.current.Load(); current != nil {
		return current.certificate, nil
	}
	return nil, errNoKeys
}

// Signer returns what signs trust reports, and the key set that verifies them.
func (e *Endpoint) Signer() (jose.Signer, []byte, error) {
	if current := e.current.Load(); current != nil {
		return current.signer, current.keySet, nil
	}
	return nil, nil, errNoKeys
}

func (e *Endpoint) pass(ctx context.Context) (time.Duration, error) {
	ring, again, err := e.rotate(ctx)
	if err != nil {
		return 0, err
	}
	current, err := e.use(ring)
	if err != nil {
		return 0, err
	}
	select {
	case <-e.Serving:
	case <-ctx.Done():
		return 0, nil
	}
	err = errors.Join(e.publish(ctx, ring.CABundle(), current.keySet), e.injectCA(ctx, ring.CABundle()), e.labelPod(ctx))
	return min(max(time.Until(again), time.Millisecond), recheck), err
}

// rotate stores the ring before any of it is used, so that the next leader has the same.
func (e *Endpoint) rotate(ctx context.Context) (ring keys.Ring, again time.Time, err error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: wire.EndpointName}}
	_, err = controllerutil.CreateOrUpdate(ctx, e.client, secret, func() error {
		stored, err := keys.Parse(secret.Data[secretKey])
		if err != nil {
			return fmt.Errorf("%w; delete it to have new keys made", err)
		}
		var changed bool
		if ring, changed, again, err = stored.Rotate(time.Now(), e.KeyLifetime); err != nil || !changed {
			return err
		}
		data, err := ring.Marshal()
		secret.Data = map[string][]byte{secretKey: data}
		return err
	})
	if err != nil {
		return nil, again, fmt.Errorf("keeping the keys in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return ring, again, nil
}

func (e *Endpoint) use(ring keys.Ring) (*inUse, error) {
	var last *tls.Certificate
	if current := e.current.Load(); current != nil {
		last = current.certificate
	}
	now := time.Now()
	certificate, certificateErr := ring.Serving(now, []string{wire.ServerName, wire.EndpointName + "." + e.Namespace + ".svc", e.Host}, last)
	signer, signerErr := ring.Signer(now)
	keySet, keySetErr := ring.KeySet()
	if err := errors.Join(certificateErr, signerErr, keySetErr); err != nil {
		return nil, err
	}
	next := &inUse{certificate: certificate, signer: signer, keySet: keySet}
	e.current.Store(next)
	expiry.WithLabelValues().Set(float64(certificate.Leaf.NotAfter.Unix()))
	return next, nil
}

func (e *Endpoint) publish(ctx context.Context, caBundle, keySet []byte) error {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: wire.EndpointName}}
	_, err := controllerutil.CreateOrUpdate(ctx, e.client, cm, func() error {
		cm.Data = map[string]string{
			wire.EndpointAddress: e.Agents, wire.EndpointHTTPS: e.HTTPS, wire.EndpointStarted: e.started,
			wire.EndpointCA: string(caBundle), wire.EndpointKeys: string(keySet),
		}
		return nil
	})
	return err
}

// injectCA fills in the one field of the webhooks that the chart leaves out.
func (e *Endpoint) injectCA(ctx context.Context, caBundle []byte) error {
	inject := func(object client.Object, configs func() []*admissionv1.WebhookClientConfig) error {
		if err := e.client.Get(ctx, client.ObjectKey{Name: WebhookName}, object); err != nil {
			return client.IgnoreNotFound(err)
		}
		patch, changed := client.StrategicMergeFrom(object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{}), false
		for _, config := range configs() {
			changed = changed || !bytes.Equal(config.CABundle, caBundle)
			config.CABundle = caBundle
		}
		if !changed {
			return nil
		}
		return e.client.Patch(ctx, object, patch)
	}
	validating, mutating := &admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{}
	return errors.Join(
		inject(validating, func() (configs []*admissionv1.WebhookClientConfig) {
			for i := range validating.Webhooks {
				configs = append(configs, &validating.Webhooks[i].ClientConfig)
			}
			return configs
		}),
		inject(mutating, func() (configs []*admissionv1.WebhookClientConfig) {
			for i := range mutating.Webhooks {
				configs = append(configs, &mutating.Webhooks[i].ClientConfig)
			}
			return configs
		}),
	)
}

// labelPod moves ActiveLabel to this aggregator's pod.
func (e *Endpoint) labelPod(ctx context.Context) error {
	if e.Pod == "" {
		return nil
	}
	set := func(name, value string) error {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, ActiveLabel, value)
		return e.client.Patch(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: name}}, client.RawPatch(types.MergePatchType, patch))
	}
	var active corev1.PodList
	if err := e.client.List(ctx, &active, client.InNamespace(e.Namespace), client.MatchingLabels{ActiveLabel: "true"}); err != nil {
		return err
	}
	var errs []error
	labelled := false
	for _, pod := range active.Items {
		if pod.Name == e.Pod {
			labelled = true
		} else {
			errs = append(errs, client.IgnoreNotFound(set(pod.Name, "null")))
		}
	}
	if !labelled {
		errs = append(errs, set(e.Pod, `"true"`))
	}
	return errors.Join(errs...)
}
