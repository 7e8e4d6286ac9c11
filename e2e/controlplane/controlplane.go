// Package controlplane runs a real Kubernetes control plane on loopback, with Plinth's chart installed:
// etcd in this process, and kube-apiserver, kube-controller-manager and kube-scheduler as its children.
package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-logr/logr"
	"go.etcd.io/etcd/server/v3/embed"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/pkg/api/v1alpha1"
)

// Namespace is the namespace of the chart's release.
const Namespace = "plinth-system"

// Scheme has the built-in kinds, CustomResourceDefinitions and Plinth's kinds.
var Scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(Scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(Scheme))
	utilruntime.Must(v1alpha1.AddToScheme(Scheme))
	// Without a logger, controller-runtime's client prints a stack trace after 30 seconds.
	log.SetLogger(logr.Discard())
}

// Options says what to run. The zero value is etcd and kube-apiserver with the chart.
type Options struct {
	// Dir holds state and logs. If empty, it is a temporary folder that Stop removes.
	Dir string
	// Controllers adds kube-controller-manager. Without it, pods need no ServiceAccount and new Nodes get
	// no not-ready taint, since nothing would make the one or lift the other.
	Controllers bool
	// MoreControllers names further controllers for it to run.
	MoreControllers []string
	// Scheduler adds kube-scheduler.
	Scheduler bool
	// NoMutatingAdmissionPolicy leaves that API off, as it is by default before Kubernetes 1.36.
	NoMutatingAdmissionPolicy bool
	// APIServerFlags come after the usual ones. One that is given replaces the usual one of its name.
	APIServerFlags []string
	// NoChart leaves the cluster without Plinth.
	NoChart bool
	// Values are YAML documents of chart values. Each overrides those before it, and the first overrides
	// the default, which switches every feature on.
	Values []string
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	// Dir holds its state, and its logs in logs/.
	Dir string
	// Config, Kubeconfig (a file), Client and Clientset act as an admin, with no rate limit and no cache.
	Config     *rest.Config
	Kubeconfig string
	Client     client.WithWatch
	Clientset  *kubernetes.Clientset
	// Ports reserves addresses until Stop.
	Ports process.Ports

	options   Options
	address   string
	authority *authority
	etcd      *embed.Etcd

	// mu guards what follows.
	mu          sync.Mutex
	apiServer   *process.Process
	controllers []*process.Process
	release     *Release
}

// Start returns once every part answers and the chart is in effect. The context bounds only the start.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	cp := &ControlPlane{options: options, Dir: options.Dir}
	if err := cp.start(ctx); err != nil {
		cp.Stop()
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	return cp, nil
}

func (cp *ControlPlane) start(ctx context.Context) (err error) {
	if cp.Dir == "" {
		if cp.Dir, err = os.MkdirTemp("", "plinth-testbed-"); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Join(cp.Dir, "logs"), 0o700); err != nil {
		return err
	}
	if cp.address, err = cp.Ports.Reserve(); err != nil {
		return err
	}
	if cp.authority, err = newAuthority(filepath.Join(cp.Dir, "pki")); err != nil {
		return err
	}
	if err := cp.connect(); err != nil {
		return err
	}
	if err := cp.startEtcd(ctx); err != nil {
		return err
	}
	if err := cp.StartAPIServer(ctx); err != nil {
		return err
	}
	// The garbage collector looks for new kinds only every 30 seconds, so the CRDs come first.
	if !cp.options.NoChart {
		if err := cp.InstallChart(ctx); err != nil {
			return err
		}
	}
	return cp.startControllers(ctx)
}

func (cp *ControlPlane) connect() (err error) {
	// With a certificate, the admin would stay the admin under `kubectl --token`.
	cp.Config = cp.TokenConfig(rand.Text())
	if err := os.WriteFile(cp.authority.file(adminTokenFile), []byte(cp.Config.BearerToken+",admin,admin,system:masters\n"), 0o600); err != nil {
		return err
	}
	cp.Kubeconfig = filepath.Join(cp.Dir, "kubeconfig")
	if err := WriteKubeconfig(cp.Kubeconfig, cp.Config); err != nil {
		return err
	}
	if cp.Client, err = NewClient(cp.Config); err != nil {
		return err
	}
	cp.Clientset, err = kubernetes.NewForConfig(cp.Config)
	return err
}

// NewClient returns an uncached client that knows Scheme.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(config, client.Options{Scheme: Scheme})
}

// LogFile returns the file for a program's output.
func (cp *ControlPlane) LogFile(name string) string {
	return filepath.Join(cp.Dir, "logs", name+".log")
}

// Stop ends every part.
func (cp *ControlPlane) Stop() {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	for _, controller := range cp.controllers {
		controller.Kill()
	}
	cp.apiServer.Kill()
	if cp.etcd != nil {
		cp.etcd.Close()
		cp.etcd = nil
	}
	cp.Ports.Release()
	if cp.options.Dir == "" {
		_ = os.RemoveAll(cp.Dir) // What is left is the system's to clear.
	}
}
