package securityfs

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

const bootLog, imaLog = "tpm0/binary_bios_measurements", "ima/binary_runtime_measurements"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestBootLogIsReadThoughItsSizeIsZero(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "tpm1/binary_bios_measurements", "")
	check(t, os.Remove(path))
	check(t, syscall.Mkfifo(path, 0o600))
	want := strings.Repeat("event", 40_000)
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(path, []byte(want), 0) }()
	log, err := New(dir, "/dev/tpmrm1").BootLog()
	if err != nil || string(log) != want {
		t.Fatalf("got %d bytes and %v", len(log), err)
	}
	check(t, <-written)
}

func TestBootLogSaysWhyThereIsNone(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"mount the host's securityfs": nil,
		"handed none to the kernel":   {"lsm": "apparmor"},
		"is empty":                    {bootLog: ""},
		"past the limit":              {bootLog: strings.Repeat("x", wire.MaxBootLog+1)},
		"is a directory":              {bootLog + "/file": ""},
	} {
		dir := t.TempDir()
		for name, content := range files {
			write(t, dir, name, content)
		}
		if log, err := New(dir, "swtpm.sock").BootLog(); log != nil || reason.Of(err) != reason.NoEventLog || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ...%s...", err, want)
		}
	}
}

func TestIMAFollowsTheLog(t *testing.T) {
	dir := t.TempDir()
	log := New(dir, "").IMA()
	defer log.Close()
	want := func(offset int64, want string) {
		t.Helper()
		reader, err := log.From(offset)
		check(t, err)
		if got, err := io.ReadAll(reader); err != nil || string(got) != want {
			t.Errorf("from %d: got %q and %v, want %q", offset, got, err, want)
		}
	}
	if _, err := log.From(0); reason.Of(err) != reason.NoIMALog {
		t.Errorf("with no log: %v", err)
	}
	path := write(t, dir, imaLog, "one")
	want(0, "one")
	want(3, "")
	write(t, dir, imaLog, "onetwo")
	want(3, "two")
	want(1, "netwo")
	want(99, "")
	check(t, os.Rename(write(t, dir, "next", "another boot"), path))
	want(0, "another boot")
	if _, err := log.From(-1); reason.Of(err) != reason.NoIMALog {
		t.Errorf("with a negative offset: %v", err)
	}
}

func TestLockdown(t *testing.T) {
	dir := t.TempDir()
	if mode := New(dir, "").Lockdown(); mode != "" {
		t.Errorf("with no file: %q", mode)
	}
	for want, content := range map[string]string{"none": "[none] integrity confidentiality\n", "integrity": "none [integrity] confidentiality\n"} {
		write(t, dir, "lockdown", content)
		if mode := New(dir, "").Lockdown(); mode != want {
			t.Errorf("got %q, want %q", mode, want)
		}
	}
}
