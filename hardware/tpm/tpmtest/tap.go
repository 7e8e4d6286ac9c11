package tpmtest

import (
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/go-tpm/tpm2"
)

// Tap is a socket that passes commands on to a Chip.
type Tap struct {
	Socket string

	// mu guards the rest, and is held while a command runs.
	mu     sync.Mutex
	chip   *Chip
	before func(tpm2.TPMCC) []byte
	counts map[tpm2.TPMCC]int
}

// Tap returns a further socket of the TPM, until the test ends.
func (c *Chip) Tap() *Tap {
	c.t.Helper()
	tap := &Tap{Socket: filepath.Join(Must(os.MkdirTemp(c.dir, ""))(c.t), "tap"), chip: c, counts: map[tpm2.TPMCC]int{}}
	listener := Must(net.Listen("unix", tap.Socket))(c.t)
	done := make(chan struct{})
	c.t.Cleanup(func() {
		listener.Close()
		<-done
	})
	go func() {
		defer close(done)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			tap.pass(conn)
		}
	}()
	return tap
}

func (t *Tap) pass(conn net.Conn) {
	defer conn.Close()
	command := make([]byte, 4096)
	n, err := conn.Read(command)
	if err != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	code := tpm2.TPMCC(binary.BigEndian.Uint32(command[6:]))
	t.counts[code]++
	var response []byte
	if t.before != nil {
		response = t.before(code)
	}
	// A failure on either side shows as a connection that closes with no answer.
	if response == nil {
		response, _ = t.chip.Send(command[:n])
	}
	_, _ = conn.Write(response)
}

// Before has hook called ahead of each command. If it returns a response, the TPM never sees the command.
func (t *Tap) Before(hook func(tpm2.TPMCC) (response []byte)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.before = hook
}

// Between runs do between two commands, so that the TPM's user cannot see it happen.
func (t *Tap) Between(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

// Connect passes commands to another TPM from now on.
func (t *Tap) Connect(chip *Chip) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.chip = chip
}

// Count returns how often a command has been sent.
func (t *Tap) Count(code tpm2.TPMCC) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[code]
}

// Failure returns the response of a TPM that fails with code.
func Failure(code tpm2.TPMRC) []byte {
	return binary.BigEndian.AppendUint32([]byte{0x80, 0x01, 0, 0, 0, 10}, uint32(code))
}
