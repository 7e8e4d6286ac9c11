package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/tools"
)

// guest is a virtual machine in the place of a testbed node's played one. It takes over that node's TPM;
// the kubelet is still played.
type guest struct {
	t    *testing.T
	bed  *testbed.Test
	node *testbed.Node
	// dir is where QEMU and swtpm run. They get relative paths, which are short and have no commas.
	dir string
	// files are those of the initramfs.
	files map[string][]byte

	swtpm, qemu *process.Process
	keyboard    io.Writer
	poweredOn   time.Time
}

func newGuest(t *testing.T, bed *testbed.Test, node *testbed.Node) *guest {
	g := &guest{t: t, bed: bed, node: node, dir: t.TempDir()}
	node.Machine.PowerOff()
	bed.Must(os.Symlink(node.Machine.TPMState(), filepath.Join(g.dir, "tpm")))
	g.buildImage()
	t.Cleanup(func() {
		g.powerOff()
		if t.Failed() {
			t.Logf("the console:\n%q", strings.Split(process.Tail(g.console(), 40), "\n"))
		}
	})
	return g
}

func (g *guest) console() string { return filepath.Join(g.dir, "console.log") }

func (g *guest) powerOff() {
	g.node.Kubelet.Stop()
	g.qemu.Kill()
	g.swtpm.Kill()
}

// boot cuts the power, if it is on, and returns once Linux runs and the kubelet has told its boot ID.
func (g *guest) boot(cmdline string) {
	g.t.Helper()
	g.powerOff()
	socket := filepath.Join(g.dir, "tpm.sock")
	g.bed.Must(errors.Join(os.RemoveAll(g.console()), os.RemoveAll(socket)))
	g.write("esp/EFI/debian/grub.cfg", fmt.Appendf(nil, "linux /vmlinuz %s\ninitrd /initrd\nboot\n", cmdline))

	var err error
	g.swtpm, err = process.StartCommand(filepath.Join(g.dir, "swtpm.log"),
		g.command(tools.Swtpm, "socket", "--tpm2", "--tpmstate", "dir=tpm", "--ctrl", "type=unixio,path=tpm.sock"))
	g.bed.Must(err)
	g.bed.Must(g.swtpm.Await(g.t.Context(), func(context.Context) error { _, err := os.Stat(socket); return err }))

	// The processor is emulated, since few CI machines have KVM with the SMM that guards Secure Boot's keys.
	qemu := g.command(tools.QEMU, "-accel", "tcg", "-machine", "q35,smm=on", "-m", "512", "-nodefaults", "-display", "none", "-no-reboot",
		"-global", "driver=cfi.pflash01,property=secure,value=on", "-global", "ICH9-LPC.disable_s3=1",
		"-drive", "if=pflash,format=raw,unit=0,readonly=on,file=firmware.fd", "-drive", "if=pflash,format=raw,unit=1,file=variables.fd",
		"-drive", "if=none,id=esp,format=raw,readonly=on,file=fat:esp", "-device", "virtio-blk-pci,drive=esp,bootindex=0",
		"-chardev", "socket,id=swtpm,path=tpm.sock", "-tpmdev", "emulator,id=tpm,chardev=swtpm", "-device", "tpm-tis,tpmdev=tpm",
		// With restrict=on the guest reaches nothing but the two forwarded ports.
		"-netdev", "user,id=net,restrict=on,ipv6=off"+
			g.forward(apiServerAddress, strings.TrimPrefix(g.bed.Config.Host, "https://"))+g.forward(aggregatorAddress, g.bed.Aggregator.AgentAddress),
		"-device", "e1000,netdev=net,romfile=", "-serial", "stdio")
	g.keyboard, err = qemu.StdinPipe()
	g.bed.Must(err)
	g.poweredOn = time.Now()
	g.qemu, err = process.StartCommand(g.console(), qemu)
	g.bed.Must(err)
	g.bed.Must(g.node.Kubelet.Start(g.t.Context(), g.expect(`booted as (\S{36})`)[1]))
}

func (g *guest) command(tool tools.Tool, args ...string) *exec.Cmd {
	program, err := tool.Path(g.t.Context())
	g.bed.Must(err)
	cmd := exec.Command(program, args...)
	cmd.Dir = g.dir
	return cmd
}

// forward starts a relay for each connection; guestfwd's own TCP would carry only one. A relay ends when
// QEMU's side of it closes.
func (g *guest) forward(inGuest, onHost string) string {
	host, port, err := net.SplitHostPort(onHost)
	g.bed.Must(err)
	return fmt.Sprintf(",guestfwd=tcp:%s-cmd:root/busybox nc %s %s", inGuest, host, port)
}

// expect waits until the console shows a pattern, and returns its groups.
func (g *guest) expect(pattern string) (groups []string) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	compiled := regexp.MustCompile(pattern)
	g.bed.Must(g.qemu.Await(ctx, func(context.Context) error {
		if groups = compiled.FindStringSubmatch(string(g.read(g.console()))); groups == nil {
			return fmt.Errorf("the console does not show %q", pattern)
		}
		return nil
	}))
	return groups
}

// run runs one of the guest's programs to its end.
func (g *guest) run(program string) {
	g.t.Helper()
	_, err := fmt.Fprintf(g.keyboard, "/%s\n", program)
	g.bed.Must(err)
	g.expect("/" + program + " has run")
}
