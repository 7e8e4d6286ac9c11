// Package cluster_test installs Plinth as a user does: the image from the Dockerfile and the chart with
// Helm, on a node with a real kubelet, containerd and kube-proxy. `make e2e` runs it, as root.
package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/tools"
)

// work is the folder with the images, set only inside the sandbox.
var work = os.Getenv(workVariable)

const workVariable = "PLINTH_E2E_WORK"

// TestMain builds what needs the network and Go, and then runs the tests again inside the sandbox.
func TestMain(m *testing.M) {
	switch {
	case work != "" || os.Getenv("PLINTH_E2E") == "":
		os.Exit(m.Run())
	case os.Geteuid() != 0:
		fmt.Println("SKIPPED: a real kubelet needs root. Run: sudo env PATH=\"$PATH\" make e2e")
	case exec.Command("unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "true").Run() != nil:
		fmt.Println("SKIPPED: a real kubelet needs namespaces of its own, and `unshare` may not make them here")
	default:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err := runInSandbox(ctx)
		if stop(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
	}
}

func runInSandbox(ctx context.Context) error {
	root, err := checkout.Root()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "plinth-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	bin := filepath.Join(dir, "bin")
	if err := tools.Link(ctx, bin, append([]tools.Tool{
		tools.Containerd, tools.Nft, tools.IP, tools.Busybox, tools.Buildah, tools.Helm, tools.Kubelet, tools.KubeProxy,
	}, tools.Testbed...)...); err != nil {
		return err
	}
	run := func(program string, args ...string) error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = root, os.Stdout, os.Stderr
		cmd.Env = append(os.Environ(), workVariable+"="+dir, "PATH="+bin+":"+os.Getenv("PATH"))
		// Each removes what it has made when it is asked to end.
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
		return nil
	}
	// Linux sends Pdeathsig when the thread that forked ends.
	runtime.LockOSThread()
	_, err = checkout.CLI.Build(ctx)
	if err := errors.Join(err,
		run("make", "--silent", "image", "ARCHES="+runtime.GOARCH, "TRIMPATH=false", "ARCHIVE="+filepath.Join(dir, "plinth.tar")),
		run("sh", "-euc", buildBusybox, "sh", dir),
	); err != nil {
		return err
	}
	return run("bash", append([]string{"e2e/cluster/sandbox.sh", dir}, os.Args...)...)
}

// busybox is the image of every pod but Plinth's, and of the pods' sandboxes.
const busybox = "localhost/busybox:test"

const buildBusybox = `
cd "$1"
mkdir image
cp bin/busybox image/
printf 'FROM scratch\nCOPY busybox /\nENTRYPOINT ["/busybox", "sleep", "1d"]\n' >image/Dockerfile
store="buildah --root $1/store --runroot $1/run --storage-driver vfs"
$store build --quiet --isolation chroot --tag ` + busybox + ` image >/dev/null
$store push --quiet ` + busybox + ` oci-archive:busybox.tar:` + busybox + `
`
