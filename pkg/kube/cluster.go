// Package kube connects commands to a cluster, and reads and writes Plinth's kinds there.
package kube

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/version"
)

// Options picks a cluster as kubectl's flags do. The zero value means $KUBECONFIG, else
// ~/.kube/config, else the pod's service account.
type Options struct {
	Kubeconfig string
	Context    string
	Namespace  string
	// Timeout bounds each request, watches included; zero means no bound.
	Timeout time.Duration
}

// Cluster is a connection to one API server. It is safe for concurrent use.
type Cluster struct {
	// Interface reaches Kubernetes' own kinds. For reaches Plinth's.
	kubernetes.Interface
	Config *rest.Config
	// Namespace is the one that the options name, else the context's, else "default".
	Namespace string

	plinth rest.Interface
	clock  *clock
}

// Connect loads a kubeconfig. It sends no request.
func Connect(options Options) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = options.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: options.Context}
	overrides.Context.Namespace = options.Namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	config.Timeout = options.Timeout
	cluster, err := New(config)
	if err != nil {
		return nil, err
	}
	if cluster.Namespace, _, err = loader.Namespace(); err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	return cluster, nil
}

// New returns the Cluster that config leads to.
func New(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	// The API server shares itself out fairly; throttling here too would only slow an emergency.
	config.QPS = -1
	// The API server also takes the name of the field manager from this.
	config.UserAgent = "plinth/" + version.String()
	inner, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	clock := &clock{next: inner}
	transport := &http.Client{Transport: clock, Timeout: config.Timeout}
	builtin, err := kubernetes.NewForConfigAndClient(config, transport)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	ours := rest.CopyConfig(config)
	ours.APIPath, ours.GroupVersion = "/apis", &v1alpha1.GroupVersion
	ours.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	plinth, err := rest.RESTClientForConfigAndClient(ours, transport)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return &Cluster{Interface: builtin, Config: config, Namespace: "default", plinth: plinth, clock: clock}, nil
}
