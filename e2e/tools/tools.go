// Package tools finds the programs that the testbed and the checks need, at pinned versions, and
// installs those that are missing.
package tools

import (
	"fmt"
	"regexp"
	"runtime"
)

// The pinned versions.
const (
	KubernetesVersion   = "1.34.3"
	VaultVersion        = "2.0.1"
	GolangCILintVersion = "2.12.2"
	HelmVersion         = "4.2.0"
)

// Tool is a program and the ways to get it.
type Tool struct {
	Name string
	// Version is for people and for the cache's folder names.
	Version string

	// A program fits if what it prints for versionArgs matches fits.
	versionArgs []string
	fits        *regexp.Regexp
	// conda is its package on conda-forge.
	conda string
	// system holds its packages, by package manager.
	system map[string][]string
	// unpacked is a Debian package that holds it, and that would start a service if it were installed.
	unpacked string
	// release is its maker's download.
	release *release
}

// The tools.
var (
	APIServer         = kubernetes("kube-apiserver", "kubernetes-server", "--version")
	ControllerManager = kubernetes("kube-controller-manager", "kubernetes-server", "--version")
	Scheduler         = kubernetes("kube-scheduler", "kubernetes-server", "--version")
	Kubectl           = kubernetes("kubectl", "kubernetes-client", "version", "--client")
	Kubelet           = kubernetes("kubelet", "kubernetes-node", "--version")
	KubeProxy         = kubernetes("kube-proxy", "kubernetes-node", "--version")

	Helm = Tool{
		Name: "helm", Version: HelmVersion, conda: "kubernetes-helm",
		versionArgs: []string{"version"}, fits: exactly(HelmVersion),
		release: &release{
			folder: "https://get.helm.sh",
			file:   fmt.Sprintf("helm-v%s-linux-%s.tar.gz", HelmVersion, runtime.GOARCH),
			sums:   fmt.Sprintf("helm-v%s-linux-%s.tar.gz.sha256sum", HelmVersion, runtime.GOARCH),
		},
	}

	Vault = Tool{
		Name: "vault", Version: VaultVersion, conda: "vault",
		versionArgs: []string{"version"}, fits: exactly(VaultVersion),
		release: &release{
			folder: "https://releases.hashicorp.com/vault/" + VaultVersion,
			file:   fmt.Sprintf("vault_%s_linux_%s.zip", VaultVersion, runtime.GOARCH),
			sums:   fmt.Sprintf("vault_%s_SHA256SUMS", VaultVersion),
		},
	}

	GolangCILint = Tool{
		Name: "golangci-lint", Version: GolangCILintVersion, conda: "golangci-lint",
		versionArgs: []string{"version"}, fits: exactly(GolangCILintVersion),
		release: &release{
			folder: "https://github.com/golangci/golangci-lint/releases/download/v" + GolangCILintVersion,
			file:   fmt.Sprintf("golangci-lint-%s-linux-%s.tar.gz", GolangCILintVersion, runtime.GOARCH),
			sums:   fmt.Sprintf("golangci-lint-%s-checksums.txt", GolangCILintVersion),
		},
	}

	// Swtpm's makers publish only source, so its version is the distribution's.
	Swtpm      = swtpm("swtpm")
	SwtpmSetup = swtpm("swtpm_setup")

	Buildah = Tool{
		Name: "buildah", Version: "1.28 or later",
		versionArgs: []string{"--version"}, fits: regexp.MustCompile(`version 1\.(2[89]|[3-9]\d)\.`),
		system: map[string][]string{"apt-get": {"buildah"}, "dnf": {"buildah"}, "zypper": {"buildah"}, "pacman": {"buildah"}, "apk": {"buildah"}},
	}

	// These make a node. Debian's containerd comes without CNI plugins, which print no version.
	Containerd = debian("containerd", "--version", ` v?(1\.[67]|2\.\d+)\.`, "containerd", "runc", "containernetworking-plugins", "nftables", "iptables", "conntrack", "busybox-static", "iproute2")
	Nft        = debian("nft", "--version", `nftables v[1-9]`, "nftables")
	IP         = debian("ip", "-V", `iproute2`, "iproute2")
	Busybox    = debian("busybox", "--help", `BusyBox v`, "busybox-static")

	// Testbed lists what the testbed and the tests need.
	Testbed = []Tool{APIServer, ControllerManager, Scheduler, Kubectl, Vault, Swtpm, SwtpmSetup}
	// All lists every tool.
	All = append([]Tool{GolangCILint, Helm, Buildah, Kubelet, KubeProxy}, Testbed...)
)

func (t Tool) String() string { return t.Name }

func kubernetes(name, conda string, versionArgs ...string) Tool {
	return Tool{
		Name: name, Version: KubernetesVersion, conda: conda,
		versionArgs: versionArgs, fits: exactly(KubernetesVersion),
		release: &release{
			folder: fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/linux/%s", KubernetesVersion, runtime.GOARCH),
			file:   name,
			sums:   name + ".sha256",
		},
	}
}

func swtpm(name string) Tool {
	both := []string{"swtpm", "swtpm-tools"}
	return Tool{
		Name: name, Version: "0.7 or later",
		versionArgs: []string{"--version"}, fits: regexp.MustCompile(`version (0\.([7-9]|[1-9]\d)|[1-9]\d*\.\d+)\.`),
		system: map[string][]string{"apt-get": both, "dnf": both, "zypper": {"swtpm"}, "pacman": {"swtpm"}, "apk": {"swtpm"}},
	}
}

func debian(name, versionArg, fits string, packages ...string) Tool {
	return Tool{
		Name: name, Version: "from the distribution",
		versionArgs: []string{versionArg}, fits: regexp.MustCompile(fits), system: map[string][]string{"apt-get": packages},
	}
}

func exactly(version string) *regexp.Regexp {
	return regexp.MustCompile(`[v ]` + regexp.QuoteMeta(version) + `\b`)
}
