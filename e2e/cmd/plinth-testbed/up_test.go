package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/process"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell is a user's terminal, with a testbed's folder.
type shell struct {
	t            *testing.T
	program, dir string
}

// newShell picks a folder that is too deep for a socket's address, and hard to quote.
func newShell(t *testing.T) shell {
	t.Helper()
	must(t, checkout.DependOnSources())
	program, err := checkout.Testbed.Build(t.Context())
	must(t, err)
	s := shell{t: t, program: program, dir: filepath.Join(t.TempDir(), strings.Repeat("it's deep, ", 12))}
	t.Cleanup(func() { _, _ = s.try("testbed down") })
	return s
}

// try runs a script in which `testbed` is this testbed's plinth-testbed.
func (s shell) try(script string) (string, error) {
	cmd := exec.Command("sh", "-ec", `testbed() { "$PROGRAM" --dir "$DIR" "$@"; }; [ ! -e "$DIR/env" ] || . "$DIR/env"; `+script)
	cmd.Dir, cmd.Env = filepath.Dir(s.dir), append(os.Environ(), "PROGRAM="+s.program, "DIR="+s.dir, "KUBECACHEDIR="+s.dir+"/cache")
	output, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func (s shell) run(script string) string {
	s.t.Helper()
	output, err := s.try(script)
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

func (s shell) refuses(script, why string) {
	s.t.Helper()
	if output, err := s.try(script); err == nil || !strings.Contains(output, why) {
		s.t.Errorf("%s: got %v and %q, want a failure with %q", script, err, output, why)
	}
}

func (s shell) awaitVerdict(node, verdict string) {
	s.t.Helper()
	s.run(fmt.Sprintf("kubectl wait --for=create --for=jsonpath={.status.verdict}=%s --timeout=60s nodereport/%s", verdict, node))
}

// processes lists the programs that name the testbed's folder or work in it.
func (s shell) processes() (found []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		line, _ := os.ReadFile(dir + "/cmdline")
		if cwd, _ := os.Readlink(dir + "/cwd"); strings.Contains(string(line)+cwd, s.dir) {
			found = append(found, strings.ReplaceAll(string(line), "\x00", " "))
		}
	}
	return found
}

func (s shell) wantNothingLeft() {
	s.t.Helper()
	if _, err := os.Stat(s.dir); err == nil || len(s.processes()) > 0 {
		s.t.Errorf("the folder (%v) or processes are left: %q", err, s.processes())
	}
}

func TestUpVerbsAndDown(t *testing.T) {
	s := newShell(t)
	s.refuses("testbed reboot node-1", "no testbed is up")
	s.run("testbed up")
	if got := s.run("kubectl get nodereports,enrollments -o jsonpath='{.items[*].status.verdict} {.items[*].spec.approved}'"); got != "Trusted Trusted Trusted true true true" {
		t.Errorf("when up returns, the verdicts and approvals are %q", got)
	}
	if got := s.run("testbed up"); !strings.Contains(got, "already up") {
		t.Errorf("a second up printed %q", got)
	}
	s.run("kubectl plinth --help; vault version")

	s.run("testbed reboot node-2 --boot secureboot-off; testbed extend node-3 4")
	s.awaitVerdict("node-2", "Untrusted")
	s.awaitVerdict("node-3", "Untrusted")

	want := fmt.Sprintf("%x  /bin/tool", sha256.Sum256([]byte("content")))
	for _, flag := range []string{"--content file", "--digest 0X" + strings.ToUpper(want[:64])} {
		if got := s.run("printf content > file; testbed measure node-1 /bin/tool " + flag); got != want {
			t.Errorf("measure %s printed %q, want %q", flag, got, want)
		}
	}
	if got := s.run(`grep -ao /bin/tool "$DIR/nodes/node-1/securityfs/ima/binary_runtime_measurements"`); got != "/bin/tool\n/bin/tool" {
		t.Errorf("after two measurements, the log names %q", got)
	}

	if got := s.run(`kubectl --token "$(testbed agent token node-1)" auth whoami`); !strings.Contains(got, "plinth-agent") || !strings.Contains(got, "[node-1]") {
		t.Errorf("the agent's token belongs to\n%s", got)
	}

	before := len(s.processes())
	s.run("testbed aggregator stop; testbed agent stop node-1")
	if after := len(s.processes()); after != before-2 {
		t.Errorf("two stops took the processes from %d to %d", before, after)
	}
	s.run("testbed aggregator start; testbed agent start node-1; testbed reboot node-2; testbed node add node-4 --label pool=gpu --unapproved")
	s.awaitVerdict("node-2", "Trusted")
	s.awaitVerdict("node-4", "Trusted")
	s.run("testbed node reregister node-4; testbed node swap-tpm node-4; testbed node power-off node-4; testbed node remove node-4")

	for script, why := range map[string]string{
		"reboot node-4":                  "it has node-1, node-2, node-3",
		"reboot node-1 --boot bad":       `no boot "bad"`,
		"extend node-1 24":               "PCR 24",
		"measure node-1 /x --digest abc": "64 hex digits",
		"measure node-1 /x --content .":  "not a regular file",
		"node add node-1":                "already has",
		"node add ../x":                  "cannot name a node",
		"node add x --tpm y":             "no kind of TPM",
	} {
		s.refuses("testbed "+script, why)
	}
	s.awaitVerdict("node-1", "Trusted")

	s.run("testbed down; testbed down")
	s.wantNothingLeft()
}

func TestAnInterruptedUpLeavesNothing(t *testing.T) {
	s := newShell(t)
	up := exec.Command(s.program, "--dir", s.dir, "up")
	must(t, up.Start())
	must(t, process.Poll(t.Context(), "kube-apiserver to start", func(context.Context) error {
		_, err := os.Stat(filepath.Join(s.dir, "logs", "kube-apiserver.log"))
		return err
	}))
	must(t, up.Process.Signal(os.Interrupt))
	if up.Wait() == nil {
		t.Error("an interrupted up succeeded")
	}
	s.wantNothingLeft()
}

func TestAnotherFolderIsLeftAlone(t *testing.T) {
	s := newShell(t)
	s.run(`mkdir "$DIR"; touch "$DIR/thesis"`)
	s.refuses("testbed up", "not a testbed's folder")
	s.refuses("testbed down", "not a testbed's folder")
	s.run(`test -e "$DIR/thesis"`)
}
