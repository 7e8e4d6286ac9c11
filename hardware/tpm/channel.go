package tpm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/google/go-tpm/tpm2"
)

const (
	// A command or a response starts with a tag, its size, and a command or response code.
	sizeOffset, codeOffset, headerSize = 2, 6, 10
	// maxResponse is the size of the kernel's buffer, and of swtpm's.
	maxResponse = 4096
	// maxPause is the longest between two tries of a command.
	maxPause = 250 * time.Millisecond
	// keygenPatience is how long an emulator may take to make a key, as the kernel allows a chip.
	keygenPatience = 5 * time.Minute
)

var errNotATPM = errors.New("it is neither a device nor a socket")

// channel carries commands to a TPM. It stands in for go-tpm's transports, which wait for ever on an
// emulator that does not answer and retry on only one of the codes that mean "busy".
type channel struct {
	// device is nil if the TPM is an emulator at socket.
	device   *os.File
	socket   string
	patience time.Duration
	buffer   [maxResponse]byte
	// broken is set once a command may have run without its answer being seen.
	broken bool
}

func open(path string, patience time.Duration) (*channel, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSocket != 0:
		return &channel{socket: path, patience: patience}, nil
	case info.Mode()&fs.ModeCharDevice == 0:
		return nil, errNotATPM
	}
	// os.Open would make the descriptor non-blocking, and the driver then reads "no answer yet" as EOF.
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &channel{device: os.NewFile(uintptr(fd), path), patience: patience}, nil
}

// close makes the kernel flush all that was loaded through a device.
func (c *channel) close() {
	if c.device != nil {
		c.device.Close()
	}
}

// managed reports whether a resource manager cleans up after this channel.
func (c *channel) managed() bool { return c.device != nil }

// Send runs one command, and runs it again while the TPM says that it is busy.
func (c *channel) Send(command []byte) ([]byte, error) {
	if c.broken {
		// What is left of a call, such as its clean-up, should not wait all over again.
		return nil, os.ErrDeadlineExceeded
	}
	deadline := time.Now().Add(c.patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		response, err := c.exchange(command)
		outcome := err
		if err == nil {
			outcome = tpm2.TPMRC(binary.BigEndian.Uint32(response[codeOffset:]))
		}
		if !isBusy(outcome) || time.Now().After(deadline) {
			c.broken = err != nil
			return response, err
		}
		time.Sleep(pause)
	}
}

// isBusy reports whether err says that a command was not run, and may be sent again as it is. EAGAIN
// is a socket whose queue of connections is full.
func isBusy(err error) bool {
	return isAny(err, tpm2.TPMRCRetry, tpm2.TPMRCYielded, tpm2.TPMRCTesting, tpm2.TPMRCCanceled,
		tpm2.TPMRCNVRate, tpm2.TPMRCNVUnavailable, syscall.EAGAIN)
}

func (c *channel) exchange(command []byte) ([]byte, error) {
	var stream io.ReadWriter = c.device
	if c.device == nil {
		// swtpm serves one connection at a time, so keeping one would shut everybody else out.
		conn, err := net.DialTimeout("unix", c.socket, c.patience)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		patience := c.patience
		if tpm2.TPMCC(binary.BigEndian.Uint32(command[codeOffset:])) == tpm2.TPMCCCreatePrimary {
			patience = keygenPatience
		}
		if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
			return nil, err
		}
		stream = conn
	}
	if _, err := stream.Write(command); err != nil {
		return nil, err
	}
	n, err := io.ReadAtLeast(stream, c.buffer[:], headerSize)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(c.buffer[sizeOffset:])
	if size < uint32(n) || size > maxResponse {
		return nil, fmt.Errorf("its answer claims to have %d bytes, which is not a TPM 2.0 response", size)
	}
	// The answer to an activation holds a secret.
	defer clear(c.buffer[:size])
	if _, err := io.ReadFull(stream, c.buffer[n:size]); err != nil {
		return nil, err
	}
	return bytes.Clone(c.buffer[:size]), nil
}
