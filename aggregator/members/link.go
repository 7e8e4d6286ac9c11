package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/member"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/wire"
)

const (
	probeTimeout = 10 * time.Second
	// maxWatchBytes bounds what a member can make the hub remember of one kind.
	maxWatchBytes = 256 << 20
)

// Link is one unbroken spell of reaching a member with one kubeconfig. When it ends, so do its requests and
// its trust: what was learned of one cluster must not open the gate to another.
type Link struct {
	Cluster  *apply.Cluster
	Observer *apply.Observer
	// Namespaces are those in which it has rights; none means all.
	Namespaces []v1alpha1.NamespaceName

	kubeconfig []byte
	api        *kube.Cluster
	life       context.Context
	end        context.CancelCauseFunc
	began      time.Time
	watching   atomic.Bool
	// Only the prober uses these.
	version   string
	versionAt time.Time

	mu        sync.Mutex // guards the rest
	namespace string
	witness   member.Witness
}

func newLink(ctx context.Context, kubeconfig []byte, identity string, namespaces []v1alpha1.NamespaceName) (*Link, error) {
	config, err := member.ParseKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	l := &Link{Namespaces: namespaces, kubeconfig: kubeconfig, began: time.Now()}
	l.life, l.end = context.WithCancelCause(ctx)
	config = member.Guard(l.life, config)
	if l.api, err = kube.New(config); err == nil {
		l.Cluster, err = apply.Connect(l.life, l.api.Config, apply.Options{Identity: identity, PerNamespace: len(namespaces) > 0, MaxBytes: maxWatchBytes})
	}
	if err != nil {
		l.end(err)
		return nil, err
	}
	l.Observer = l.Cluster.Observer()
	return l, nil
}

// Trust returns the member's trust at this moment.
func (l *Link) Trust() v1alpha1.MemberTrust {
	if l.life.Err() != nil {
		return v1alpha1.MemberTrust{Message: "the connection has ended"}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.witness.Trust(time.Now())
}

// PlinthNamespace returns the namespace of the member's own Plinth, or "".
func (l *Link) PlinthNamespace() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.namespace
}

// look reads the member's summary and its Lease. An error means that the member cannot be used at all.
// changed is called when the summary may have changed since.
func (l *Link) look(changed func()) error {
	ctx, cancel := context.WithTimeout(l.life, probeTimeout)
	defer cancel()
	if time.Since(l.versionAt) > time.Minute {
		if err := l.greet(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	config, err := kube.For[v1alpha1.ClusterConfig](l.api).Get(ctx, v1alpha1.ClusterConfigName)
	if err != nil {
		return l.miss(err)
	}
	if !l.watching.Swap(true) {
		go l.watchSummary(changed)
	}
	if config.Status.Aggregator.Namespace == "" {
		return l.miss(kube.ErrNotInstalled)
	}
	// The namespace is Plinth's whether or not its Lease can be read.
	l.mu.Lock()
	l.namespace = config.Status.Aggregator.Namespace
	l.mu.Unlock()
	lease, err := l.api.CoordinationV1().Leases(config.Status.Aggregator.Namespace).Get(ctx, wire.EndpointName, metav1.GetOptions{})
	if err != nil {
		return l.miss(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.witness.Saw(began, lease, config.Status.Census)
	return nil
}

// miss returns err unless it only means that the member has no summary to show.
func (l *Link) miss(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case apierrors.IsNotFound(err) || errors.Is(err, kube.ErrNotInstalled):
		l.witness.Missed("Plinth does not run there")
	case apierrors.IsForbidden(err):
		l.witness.Missed("the kubeconfig's account may not read its ClusterConfig and its aggregator's Lease; `plinth cluster join` grants that")
	default:
		return err
	}
	return nil
}

func (l *Link) greet(ctx context.Context) error {
	// A server that is still starting denies rights and kinds that it has. A proxy in front may lack the path.
	if l.versionAt.IsZero() {
		if err := l.api.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	var info version.Info
	data, err := l.api.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	if err != nil {
		return fmt.Errorf("asking for its version: %w", err)
	}
	l.version, l.versionAt = text.Line(info.GitVersion, 64), time.Now()
	return nil
}

// watchSummary only hastens the next look, so it need not understand the events, nor mind a failure.
func (l *Link) watchSummary(changed func()) {
	defer l.watching.Store(false)
	stream, err := l.api.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.Group, v1alpha1.GroupVersion.Version, "clusterconfigs").
		Param("watch", "true").Param("fieldSelector", "metadata.name="+v1alpha1.ClusterConfigName).Stream(l.life)
	if err != nil {
		return
	}
	defer stream.Close()
	for buffer := make([]byte, 4096); err == nil; changed() {
		_, err = stream.Read(buffer)
	}
}
