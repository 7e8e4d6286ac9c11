package cluster_test

import (
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"plinth.dev/plinth/e2e/tools"
	"plinth.dev/plinth/e2e/vaultserver"
	"plinth.dev/plinth/pkg/custody"
)

// vault mounts the program from the node, since an image of it would take longer to load than all else here.
func (s *story) vault() {
	ctx := s.t.Context()
	program, err := tools.Vault.Path(ctx)
	s.must(err)
	s.apply(fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata: {name: vault}
data:
  vault.hcl: |
    disable_mlock = true
    api_addr = "http://127.0.0.1:8200"
    storage "inmem" {}
    listener "tcp" {
      address = "0.0.0.0:8200"
      tls_disable = true
    }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: vault}
spec:
  selector: {matchLabels: {app: vault}}
  template:
    metadata: {labels: {app: vault}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: program, hostPath: {path: %q}}, {name: loader, hostPath: {path: %q}}, {name: config, configMap: {name: vault}}]
      containers:
      - name: vault
        image: %s
        command: [/vault, server, -config=/config/vault.hcl]
        env: [{name: VAULT_ADDR, value: "http://127.0.0.1:8200"}, {name: HOME, value: /}]
        volumeMounts: [{name: program, mountPath: /vault, readOnly: true}, {name: loader, mountPath: %[2]q}, {name: config, mountPath: /config}]`,
		program, s.loaderOf(program), busybox))
	server, err := vaultserver.New(vaultserver.Options{Dir: s.t.TempDir(), Listen: s.awaitPod("vault", corev1.PodRunning).Status.PodIP + ":8200"})
	s.must(err)
	sealed := func() error {
		sealed, err := server.Sealed(ctx)
		if err == nil && !sealed {
			err = errors.New("it is unsealed already")
		}
		return err
	}
	s.eventually("Vault to answer", sealed)
	keys, err := server.Init(ctx)
	s.must(err)
	s.must(s.Client.Create(ctx, custody.NewSecret("default", "vault-shares", keys.Shares.Fields())))
	s.must(sealed())
	s.apply(`
apiVersion: plinth.dev/v1alpha1
kind: VaultUnseal
metadata: {name: vault}
spec: {statefulSet: vault, shares: {secret: {name: vault-shares}}, tls: {disabled: true}}`)
	s.must(server.AwaitUnsealed(ctx))
	s.run("kubectl", "delete", "vaultunseal/vault", "statefulset/vault")
}

// loaderOf returns the file that the kernel starts for a program. conda-forge's Vault needs no library, but has a loader.
func (s *story) loaderOf(program string) string {
	file, err := elf.Open(program)
	s.must(err)
	defer file.Close()
	section := file.Section(".interp")
	if section == nil {
		return program
	}
	path, err := section.Data()
	s.must(err)
	return strings.TrimRight(string(path), "\x00")
}

const addonTemplate = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: sleeper}}
  template:
    metadata: {labels: {app: sleeper}}
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: "` + busybox + `"}]}
`

func (s *story) addon() {
	s.write("/run/chart/Chart.yaml", "{apiVersion: v2, name: sleeper, version: 1.0.0}")
	s.write("/run/chart/templates/sleeper.yaml", addonTemplate)
	s.run("helm", "package", "/run/chart", "--destination=/run")
	const archive = "/run/sleeper-1.0.0.tgz"
	s.run("kubectl", "create", "configmap", "sleeper", "--namespace", namespace, "--from-file", archive)
	content, err := os.ReadFile(archive)
	s.must(err)
	s.apply(fmt.Sprintf(`
apiVersion: plinth.dev/v1alpha1
kind: Addon
metadata: {name: sleeper}
spec: {chart: {configMap: sleeper, digest: "sha256:%x"}, nodes: {requireTrusted: true}}`, sha256.Sum256(content)))
	s.addonPod = s.awaitPod("sleeper", corev1.PodRunning).UID
}
