package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/admission"
	"plinth.dev/plinth/aggregator/agents"
	"plinth.dev/plinth/aggregator/census"
	"plinth.dev/plinth/aggregator/drain"
	"plinth.dev/plinth/aggregator/endpoint"
	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/aggregator/policies"
	"plinth.dev/plinth/aggregator/reports"
	"plinth.dev/plinth/aggregator/settings"
	"plinth.dev/plinth/aggregator/tokens"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/version"
)

// environment is what a feature is built on.
type environment struct {
	mgr       manager.Manager
	namespace string
	taints    marks.TaintKeys
	settings  *settings.Store
	fleet     *fleet.Fleet
	agents    *agents.Server
	events    events.EventRecorder
}

// features holds the set-up of each optional feature, by its name in the chart. Each has a file of its own.
var features = map[string]func(context.Context, *environment) error{}

func run(ctx context.Context, o *options, logger *slog.Logger) error {
	log.SetLogger(logr.FromSlogHandler(logger.Handler()))
	klog.SetSlogLogger(logger)
	if err := o.check(); err != nil {
		return err
	}
	mgr, err := newManager(o)
	if err != nil {
		return err
	}
	env, err := setupCore(ctx, mgr, o)
	if err != nil {
		return err
	}
	var enabled []string
	for _, name := range o.features {
		setup, ok := features[name]
		if !ok {
			logger.Warn("Ignoring a feature that this build does not have", "feature", name)
			continue
		}
		if err := setup(ctx, env); err != nil {
			return fmt.Errorf("setting up feature %s: %w", name, err)
		}
		enabled = append(enabled, name)
	}
	env.settings.AddSummary(func(status *v1alpha1.ClusterConfigStatus) {
		status.Aggregator = v1alpha1.AggregatorStatus{
			Version: version.String(), Namespace: o.namespace, Node: o.node, Features: enabled,
			UnverifiedTaint: v1alpha1.LabelKey(o.taints.Unverified), UntrustedTaint: v1alpha1.LabelKey(o.taints.Untrusted),
		}
	})
	logger.Info("Starting", "version", version.String(), "features", enabled)
	return mgr.Start(ctx)
}

func (o *options) check() error {
	for _, key := range []string{o.taints.Unverified, o.taints.Untrusted} {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return fmt.Errorf("%q is not a taint key: %s", key, problems[0])
		}
	}
	if o.taints.Unverified == o.taints.Untrusted {
		return errors.New("--unverified-taint and --untrusted-taint must differ")
	}
	if o.keyLifetime < 10*time.Second {
		return errors.New("--key-lifetime must be at least 10s")
	}
	return nil
}

// setupCore adds attestation and enforcement, which every install has.
func setupCore(ctx context.Context, mgr manager.Manager, o *options) (env *environment, err error) {
	env = &environment{mgr: mgr, namespace: o.namespace, taints: o.taints}
	if env.events, err = newRecorder(ctx, mgr); err != nil {
		return nil, err
	}
	if env.settings, err = settings.NewStore(mgr, o.namespace, env.events); err != nil {
		return nil, err
	}
	if env.fleet, err = fleet.New(mgr, o.taints, env.settings, policies.NewStore(o.namespace, env.events), env.events); err != nil {
		return nil, err
	}

	agentListener, agentAddress, err := listen(o.agents, o.host)
	if err != nil {
		return nil, err
	}
	httpsListener, httpsAddress, err := listen(o.https, o.host)
	if err != nil {
		return nil, err
	}
	keys, err := endpoint.New(mgr, endpoint.Options{
		Namespace: o.namespace, Pod: o.pod, Host: o.host, Agents: agentAddress, HTTPS: httpsAddress,
		KeyLifetime: o.keyLifetime, Serving: env.fleet.Loaded(),
	})
	if err != nil {
		return nil, err
	}
	reviewer := tokens.NewReviewer(mgr.GetClient())
	env.agents, err = agents.New(mgr, agents.Options{
		Listener: agentListener, Certificate: keys.Certificate, Account: types.NamespacedName{Namespace: o.namespace, Name: "plinth-agent"},
		Tokens: reviewer, Fleet: env.fleet, Settings: env.settings,
	})
	if err != nil {
		return nil, err
	}

	mux := http.NewServeMux()
	admission.Register(mux, env.fleet, o.taints)
	reports.Register(mux, reports.Options{Keys: keys, Tokens: reviewer, Fleet: env.fleet, Agents: env.agents, Settings: env.settings})
	return env, errors.Join(
		mgr.Add(&manager.Server{
			Name:     "https",
			Listener: tls.NewListener(httpsListener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: keys.Certificate}),
			Server: &http.Server{
				Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
				// All that it would log is handshakes that strangers fail.
				ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(mgr.GetLogger()), slog.LevelDebug),
			},
			ShutdownTimeout: new(2 * time.Second),
		}),
		census.Setup(mgr, o.namespace, env.fleet, env.settings),
		drain.Setup(mgr, drain.Options{Taints: o.taints, Fleet: env.fleet, Events: env.events, Self: types.NamespacedName{Namespace: o.namespace, Name: o.pod}}),
	)
}

// listen binds address, and also returns the host:port under which others reach it.
func listen(address, host string) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, "", err
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), nil
}
