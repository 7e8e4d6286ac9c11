package attest

import (
	"crypto"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"plinth.dev/plinth/agent/cluster"
	"plinth.dev/plinth/agent/latest"
	"plinth.dev/plinth/agent/link"
	"plinth.dev/plinth/agent/link/linktest"
	"plinth.dev/plinth/agent/pods"
	"plinth.dev/plinth/agent/report"
	"plinth.dev/plinth/hardware/platform"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/hardware/tpm"
	"plinth.dev/plinth/hardware/tpm/tpmtest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const (
	bootLogFile = "tpm0/binary_bios_measurements"
	imaFile     = "ima/binary_runtime_measurements"
	bootIDFile  = "sys/kernel/random/boot_id"
)

var something = tpmtest.Digest(crypto.SHA256, "something")

func must[T any](result T, err error) func(testing.TB) T { return tpmtest.Must(result, err) }

// node is a swtpm, with one folder for securityfs and procfs.
type node struct {
	t    *testing.T
	chip *tpmtest.Chip
	tap  *tpmtest.Tap
	dir  string
}

func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{t: t, chip: tpmtest.New(t), dir: t.TempDir()}
	n.tap = n.chip.Tap()
	n.write(bootIDFile, "boot-1\n")
	n.write(bootLogFile, "the boot log")
	n.write("cmdline", "quiet \n")
	n.write(imaFile, "")
	return n
}

func (n *node) write(name, content string) {
	path := filepath.Join(n.dir, name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path+".new", []byte(content), 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) remove(name string) {
	if err := os.Remove(filepath.Join(n.dir, name)); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) appendIMA(data []byte) {
	file, err := os.OpenFile(filepath.Join(n.dir, imaFile), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.Write(data)
		file.Close()
	}
	if err != nil {
		n.t.Error(err)
	}
}

// measure does what the kernel does, with each entry hashed under by.
func (n *node) measure(entry *ima.Entry, by crypto.Hash) {
	n.appendIMA(entry.Append(nil))
	n.chip.Extend(ima.PCR, append(entry.Extend(by), make([]byte, crypto.SHA256.Size()-by.Size())...))
}

func (n *node) hardware() Hardware {
	h := Hardware{
		TPM:        tpm.New(tpm.Options{Path: n.tap.Socket, Patience: linktest.Deadline}),
		SecurityFS: securityfs.New(n.dir, ""), Machine: platform.Machine{Sysfs: n.dir, Procfs: n.dir},
	}
	n.t.Cleanup(h.TPM.Close)
	return h
}

// agent is the attesting half of the program, with the test as its aggregator.
type agent struct {
	*node
	monitor *Monitor
	report  *report.Report
	server  *linktest.Server
	conn    *linktest.Conn
	binding wire.Binding
	changes latest.Value[int]
}

func (n *node) start(poll time.Duration) *agent {
	t, hardware := n.t, n.hardware()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	local := new(pods.Local)
	local.Set(cluster.Pods{})
	a := &agent{node: n, server: linktest.New(t, wire.ServerName)}
	a.report = report.New(report.Options{Machine: hardware.Machine, SecurityFS: hardware.SecurityFS, Pods: local, Emit: func(_, _, _ string) {}, Log: log})
	a.monitor = must(NewMonitor(Options{Hardware: hardware, Poll: poll, Report: a.report, Log: log}))(t)
	a.monitor.OnChange(func() { a.changes.Set(a.changes.Load() + 1) })
	n.write("token", "token")
	connection := link.New(link.Options{Node: "node", TokenFile: filepath.Join(n.dir, "token"), Log: log})
	connection.Handle(a.monitor.Serve)
	connection.SetEndpoint(a.server.Endpoint)
	var running sync.WaitGroup
	running.Go(func() { a.report.Run(t.Context()) })
	running.Go(func() { a.monitor.Run(t.Context()) })
	running.Go(func() { connection.Run(t.Context()) })
	t.Cleanup(running.Wait)
	a.accept()
	return a
}

func (a *agent) accept() {
	a.conn, _ = a.server.Welcome(time.Hour)
	a.binding = must(wire.Bind(a.conn.ConnectionState(), "node"))(a.t)
}

func (a *agent) wantKey() *wire.Key {
	a.t.Helper()
	message := a.conn.Receive()
	if message.Key == nil {
		a.t.Fatalf("got %+v, want a key", message)
	}
	return message.Key
}

func (a *agent) wantChanged() {
	a.t.Helper()
	if message := a.conn.Receive(); message.Changed == nil {
		a.t.Fatalf("got %+v, want Changed", message)
	}
}

func (a *agent) ask(question *wire.ToAgent) *wire.ToAggregator {
	a.t.Helper()
	a.conn.Send(question)
	return a.conn.Receive()
}

func challenge() *wire.Challenge {
	return &wire.Challenge{Nonce: make([]byte, wire.NonceSize), Selection: []wire.Selection{{Bank: v1alpha1.SHA256, Mask: 0xffff}}}
}

// quote fails on any message but a quote, so also on a Changed that was not due.
func (a *agent) quote(amend ...func(*wire.Challenge)) *wire.Quote {
	a.t.Helper()
	question := challenge()
	for _, amend := range amend {
		amend(question)
	}
	answer := a.ask(&wire.ToAgent{Challenge: question})
	if answer.Quote == nil {
		a.t.Fatalf("got %+v (%+v), want a quote", answer, answer.Unable)
	}
	return answer.Quote
}

func from(offset int) func(*wire.Challenge) {
	return func(c *wire.Challenge) { c.IMAOffset = new(int64(offset)) }
}

func until[T any](t *testing.T, value *latest.Value[T], holds func(T) bool) {
	t.Helper()
	deadline := time.After(linktest.Deadline)
	for now, changed := value.Get(); !holds(now); now, changed = value.Get() {
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("it stays %+v", now)
		}
	}
}

func (a *agent) wantProblems(codes ...reason.Code) {
	a.t.Helper()
	until(a.t, &a.report.Current, func(r *v1alpha1.SelfReported) bool {
		return r != nil && slices.EqualFunc(r.Problems, codes, func(f v1alpha1.Finding, code reason.Code) bool { return f.Reason == code })
	})
}
