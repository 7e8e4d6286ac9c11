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
	// release is its maker's download.
	release *release
}

// The tools.
var (
	APIServer         = kubernetes("kube-apiserver", "kubernetes-server", "--version")
	ControllerManager = kubernetes("kube-controller-manager", "kubernetes-server", "--version")
	Scheduler         = kubernetes("kube-scheduler", "kubernetes-server", "--version")
	Kubectl           = kubernetes("kubectl", "kubernetes-client", "version", "--client")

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

	// Testbed lists what the testbed and the tests need.
	Testbed = []Tool{APIServer, ControllerManager, Scheduler, Kubectl, Vault, Swtpm, SwtpmSetup}
	// All lists every tool.
	All = append([]Tool{GolangCILint}, Testbed...)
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

func exactly(version string) *regexp.Regexp {
	return regexp.MustCompile(`[v ]` + regexp.QuoteMeta(version) + `\b`)
}
