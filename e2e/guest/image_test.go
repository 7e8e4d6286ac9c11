package guest

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/tools"
	"plinth.dev/plinth/pkg/wire"
)

// Two programs in the guest's root folder.
const (
	listed   = "listed"
	unlisted = "intruder"
)

// Where the guest finds the testbed, on QEMU's own network.
const (
	apiServerAddress  = "10.0.2.100:6443"
	aggregatorAddress = "10.0.2.101:8443"
)

// initScript starts the agent with its default device and folders, and then runs each program that is
// typed on the console.
const initScript = `#!/busybox sh
set -e
/busybox mkdir -p /bin /proc /sys /dev
/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t securityfs securityfs /sys/kernel/security
insmod /e1000.ko*
ip link set lo up
ip address add 10.0.2.15/24 dev eth0
ip link set eth0 up
echo "booted as $(cat /proc/sys/kernel/random/boot_id)"
/plinth-agent --node-name ` + nodeName + ` --kubeconfig /kubeconfig --token-file /token --aggregator ` + aggregatorAddress + ` &
while read -r program; do "$program"; done
`

// buildImage makes the firmware's files and the EFI system partition, all but GRUB's configuration.
func (g *guest) buildImage() {
	ctx := g.t.Context()
	parts, err := tools.FindGuestParts(ctx)
	g.bed.Must(err)
	agent, err := checkout.Agent.Build(ctx)
	g.bed.Must(err)
	token, err := g.node.Agent.Token(ctx, wire.Audience)
	g.bed.Must(err)
	g.files = map[string][]byte{
		"init": []byte(initScript), "busybox": g.read(parts.Busybox), filepath.Base(parts.NetworkDriver): g.read(parts.NetworkDriver),
		"plinth-agent": g.read(agent), "kubeconfig": g.kubeconfig(), "token": []byte(token),
	}
	for _, name := range []string{listed, unlisted} {
		g.files[name] = fmt.Appendf(nil, "#!/bin/sh\necho /%s has run\n", name)
	}
	for name, content := range g.files {
		g.write("root/"+name, content)
	}
	var initrd bytes.Buffer
	cpio := exec.Command(parts.Busybox, "cpio", "-o", "-H", "newc", "-R", "0:0")
	cpio.Dir, cpio.Stdout, cpio.Stderr = filepath.Join(g.dir, "root"), &initrd, os.Stderr
	cpio.Stdin = strings.NewReader(strings.Join(slices.Sorted(maps.Keys(g.files)), "\n") + "\n")
	g.bed.Must(process.Run(ctx, cpio))
	g.write("esp/initrd", initrd.Bytes())
	for name, source := range map[string]string{
		"firmware.fd": parts.Firmware, "variables.fd": parts.Variables,
		"esp/EFI/BOOT/BOOTX64.EFI": parts.Shim, "esp/EFI/BOOT/grubx64.efi": parts.GRUB, "esp/vmlinuz": parts.Kernel,
	} {
		g.write(name, g.read(source))
	}
}

// kubeconfig acts as the node's agent pod.
func (g *guest) kubeconfig() []byte {
	config, err := g.node.Agent.Config(g.t.Context())
	g.bed.Must(err)
	config.Host = "https://" + apiServerAddress
	path := filepath.Join(g.dir, "kubeconfig")
	g.bed.Must(controlplane.WriteKubeconfig(path, config))
	file, err := clientcmd.LoadFromFile(path)
	g.bed.Must(err)
	for _, cluster := range file.Clusters {
		cluster.TLSServerName = "127.0.0.1"
	}
	data, err := clientcmd.Write(*file)
	g.bed.Must(err)
	return data
}

func (g *guest) read(path string) []byte {
	g.t.Helper()
	data, err := os.ReadFile(path)
	g.bed.Must(err)
	return data
}

func (g *guest) write(name string, content []byte) {
	g.t.Helper()
	path := filepath.Join(g.dir, name)
	g.bed.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	g.bed.Must(os.WriteFile(path, content, 0o700))
}
