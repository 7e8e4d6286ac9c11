package controlplane

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
)

// StartAPIServer starts kube-apiserver, if it is not running, at its old address and with its old data.
func (cp *ControlPlane) StartAPIServer(ctx context.Context) error {
	program, err := tools.APIServer.Path(ctx)
	if err != nil {
		return err
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if !cp.apiServer.Running() {
		if cp.apiServer, err = process.Start(cp.LogFile(tools.APIServer.Name), program, cp.apiServerFlags()...); err != nil {
			return err
		}
	}
	return cp.apiServer.Await(ctx, func(ctx context.Context) error {
		if err := cp.Clientset.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		// Readiness does not wait for the system namespaces, of which this is the last.
		_, err := cp.Clientset.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// StopAPIServer kills kube-apiserver.
func (cp *ControlPlane) StopAPIServer() {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.apiServer.Kill()
}

func (cp *ControlPlane) apiServerFlags() []string {
	host, port, _ := net.SplitHostPort(cp.address)
	flags := []string{
		"--etcd-servers=http://" + cp.etcd.Clients[0].Addr().String(),
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // An Endpoints object may not hold a loopback address.
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + cp.authority.file(serverCertFile),
		"--tls-private-key-file=" + cp.authority.file(serverKeyFile),
		"--client-ca-file=" + cp.authority.file(caFile),
		"--token-auth-file=" + cp.authority.file(adminTokenFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + cp.authority.file(tokenKeyFile),
		"--service-account-signing-key-file=" + cp.authority.file(tokenKeyFile),
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		"--allow-privileged=true",
	}
	if !cp.options.Controllers {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	}
	if !cp.options.NoMutatingAdmissionPolicy {
		flags = append(flags, "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	}
	// A flag that takes a list would add to the usual one, where the caller means to replace it.
	for _, flag := range cp.options.APIServerFlags {
		name, _, _ := strings.Cut(flag, "=")
		flags = slices.DeleteFunc(flags, func(usual string) bool { return strings.HasPrefix(usual, name+"=") })
	}
	return append(flags, cp.options.APIServerFlags...)
}

// controllers are those that act on nodes, workloads, namespaces and accounts. The rest would only
// slow the start.
var controllers = []string{
	"node-lifecycle-controller", "taint-eviction-controller", "pod-garbage-collector-controller",
	"garbage-collector-controller", "namespace-controller", "disruption-controller",
	"daemonset-controller", "deployment-controller", "replicaset-controller", "statefulset-controller", "job-controller",
	"serviceaccount-controller", "serviceaccount-token-controller", "root-ca-certificate-publisher-controller",
	"clusterrole-aggregation-controller", "resourcequota-controller", "validatingadmissionpolicy-status-controller",
}

func (cp *ControlPlane) startControllers(ctx context.Context) error {
	if cp.options.Scheduler {
		if _, err := cp.startController(ctx, tools.Scheduler); err != nil {
			return err
		}
	}
	if !cp.options.Controllers {
		return nil
	}
	manager, err := cp.startController(ctx, tools.ControllerManager,
		"--controllers="+strings.Join(slices.Concat(controllers, cp.options.MoreControllers), ","),
		"--use-service-account-credentials",
		"--service-account-private-key-file="+cp.authority.file(tokenKeyFile),
		"--root-ca-file="+cp.authority.file(caFile))
	if err != nil {
		return err
	}
	return manager.Await(ctx, func(ctx context.Context) error {
		_, err := cp.Clientset.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// startController runs a program under the identity, and so the rights, that it has in any cluster.
func (cp *ControlPlane) startController(ctx context.Context, tool tools.Tool, flags ...string) (*process.Process, error) {
	program, err := tool.Path(ctx)
	if err != nil {
		return nil, err
	}
	config, err := cp.UserConfig("system:" + tool.Name)
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(cp.authority.dir, tool.Name+".kubeconfig")
	if err := WriteKubeconfig(kubeconfig, config); err != nil {
		return nil, err
	}
	controller, err := process.Start(cp.LogFile(tool.Name), program, append(flags,
		"--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=2000")...)
	if err != nil {
		return nil, err
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.controllers = append(cp.controllers, controller)
	return controller, nil
}
