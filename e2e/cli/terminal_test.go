package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"plinth.dev/plinth/e2e/checkout"
	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/process"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
)

// newTerminal returns the end of a pseudo-terminal that a person types at, and the one that a program reads.
func newTerminal(t *testing.T, bed *testbed.Test) (keyboard, input *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	bed.Must(err)
	t.Cleanup(func() { keyboard.Close() })
	bed.Must(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	bed.Must(err)
	input, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	bed.Must(err)
	t.Cleanup(func() { input.Close() })
	return keyboard, input
}

// asked runs plinth on a terminal until it asks a question that shows a phrase. The function that it
// returns says yes, and gives the outcome.
func asked(t *testing.T, bed *testbed.Test, phrase string, args ...string) (agree func() testbed.Result) {
	program, err := checkout.CLI.Build(t.Context())
	bed.Must(err)
	keyboard, input := newTerminal(t, bed)
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	bed.Must(err)
	t.Cleanup(func() { screen.Close() })
	shown := func() string {
		data, err := os.ReadFile(screen.Name())
		bed.Must(err)
		return string(data)
	}
	cmd := exec.Command(program, append(args, "--kubeconfig", bed.Kubeconfig)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, screen, screen
	ended := make(chan error, 1)
	go func() { ended <- process.Run(t.Context(), cmd) }()
	bed.Eventually("a question about "+phrase, func() error {
		if text := shown(); !strings.Contains(text, "Go ahead?") || !strings.Contains(text, phrase) {
			return fmt.Errorf("it shows %q", text)
		}
		return nil
	})
	return func() testbed.Result {
		_, err := keyboard.WriteString("y\n")
		bed.Must(err)
		<-ended // the exit code tells
		return testbed.Result{Stdout: shown(), Code: cmd.ProcessState.ExitCode()}
	}
}

func TestOnlyTheKeyThatWasShownIsApproved(t *testing.T) {
	bed := shared.For(t)
	node := bed.AddNode(testbed.NodeSpec{Name: "fickle", TPM: machine.Uncertified, Unapproved: true})
	bed.WaitVerdict("fickle", v1alpha1.Pending, reason.UnknownTPM)
	eventuallySays(bed, "TPMs await approval: fickle", "status")
	expect(t, asked(t, bed, keyOf(bed, node)+"  fickle", "approve", "--all")(), 0, "Approved the TPM of fickle")

	swap := func(chip machine.Chip) string {
		bed.Must(node.SwapTPM(t.Context(), chip))
		key := keyOf(bed, node)
		bed.WaitReport("fickle", "the new key", func(s *v1alpha1.NodeReportStatus) bool { return string(s.EndorsementKey) == key })
		return key
	}
	second := swap(machine.Foreign)
	agree := asked(t, bed, second, "approve", "fickle", "--replace")
	third := swap(machine.Uncertified)
	expect(t, agree(), 1, "holds the TPM with key "+third+", not "+second)
	expect(t, asked(t, bed, third, "approve", "fickle", "--replace")(), 0, "Approved the TPM of fickle: key "+third)
}
