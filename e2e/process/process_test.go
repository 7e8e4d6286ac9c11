package process_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"plinth.dev/plinth/e2e/process"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAChildDiesWithItsParent(t *testing.T) {
	const asParent = "PLINTH_TEST_PARENT"
	if os.Getenv(asParent) != "" {
		child, err := process.Start(os.DevNull, "sleep", "600")
		must(t, err)
		fmt.Println(child.PID())
		must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), asParent+"=1")
	output, _ := parent.Output()
	var child int
	_, err := fmt.Sscan(string(output), &child)
	must(t, err)
	must(t, process.Poll(t.Context(), "the child to end", func(context.Context) error {
		if _, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", child)); err == nil {
			return errors.New("it runs")
		}
		return nil
	}))
}

func TestAwaitQuotesTheLogOfAProgramThatEnds(t *testing.T) {
	p, err := process.Start(filepath.Join(t.TempDir(), "log"), "sh", "-c", "echo no such flag; exit 3")
	must(t, err)
	err = p.Await(t.Context(), func(context.Context) error { return errors.New("not yet") })
	for _, want := range []string{"exit status 3", "no such flag"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestPollSaysWhatWasLastWrong(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	wrong := errors.New("it is Pending")
	if err := process.Poll(ctx, "trust", func(context.Context) error { return wrong }); !errors.Is(err, wrong) {
		t.Errorf("got %v", err)
	}
}

func TestAReservedPortServesItsOwnerAgainAndAgain(t *testing.T) {
	var ports process.Ports
	defer ports.Release()
	// Were the ports not held, this many would hold a pair.
	seen := map[string]bool{}
	for range 500 {
		address, err := ports.Reserve()
		must(t, err)
		if seen[address] {
			t.Fatalf("%s was given out twice", address)
		}
		seen[address] = true
		for range 2 {
			listener, err := net.Listen("tcp", address)
			must(t, err)
			must(t, listener.Close())
		}
	}
}
