// Package simulator plays the machine of a trial's node: a TPM at a socket, and a folder that stands for
// securityfs, both after one of the sample boots.
package simulator

import (
	"context"
	"crypto"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/sampleboot"
	"plinth.dev/plinth/pkg/softtpm"
	"plinth.dev/plinth/pkg/trial"
)

// What the agent is pointed at, from Dir.
const (
	Socket     = "tpm.sock"
	SecurityFS = "securityfs"
)

// Simulator is one machine.
type Simulator struct {
	Node, Dir string
	// BootFile names the boot.
	BootFile string
	Log      *slog.Logger

	// mu keeps commands out of a boot.
	mu  sync.Mutex
	tpm *softtpm.TPM
}

// Run serves the TPM, and reboots whenever BootFile names another boot, until ctx ends.
func (s *Simulator) Run(ctx context.Context) (err error) {
	if s.tpm, err = softtpm.Simulated(s.Node); err != nil {
		return err
	}
	booted := s.wanted(sampleboot.Good)
	if err := s.boot(booted); err != nil {
		return err
	}
	socket := filepath.Join(s.Dir, Socket)
	if err := os.RemoveAll(socket); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	// Only the agent shares the folder, as whichever user.
	if err := os.Chmod(socket, 0o666); err != nil {
		return err
	}
	go s.serve(listener)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
		if wanted := s.wanted(booted); wanted != booted {
			if err := s.boot(wanted); err != nil {
				return err
			}
			booted = wanted
		}
	}
}

// wanted returns the boot that BootFile names, or else fallback.
func (s *Simulator) wanted(fallback sampleboot.Boot) sampleboot.Boot {
	name, err := os.ReadFile(s.BootFile)
	if err != nil {
		return fallback
	}
	boot, err := trial.ParseBoot(string(name))
	if err != nil {
		return fallback
	}
	return boot
}

func (s *Simulator) boot(boot sampleboot.Boot) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Log.Info("booting a simulated machine", "boot", boot)
	if err := s.tpm.Boot(boot.EventLog()); err != nil {
		return err
	}
	// It follows from the boot, so that a new pod with the same boot is no reboot.
	s.tpm.SetResetCount(uint32(slices.Index(trial.Boots, boot) + 1))
	for entry, err := range ima.Entries(boot.IMA()) {
		if err != nil {
			return err
		}
		s.tpm.Extend(v1alpha1.SHA256, int(entry.PCR), entry.Extend(crypto.SHA256))
	}
	return errors.Join(s.show("tpm0/binary_bios_measurements", boot.EventLog()), s.show("ima/binary_runtime_measurements", boot.IMA()))
}

// show replaces a file of securityfs in one step.
func (s *Simulator) show(name string, content []byte) error {
	path := filepath.Join(s.Dir, SecurityFS, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+"~", content, 0o644), os.Rename(path+"~", path))
}

// serve takes one command a connection, as the agent sends them to an emulator.
func (s *Simulator) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s.mu.Lock()
		if err := errors.Join(conn.SetDeadline(time.Now().Add(5*time.Second)), s.tpm.Serve(conn)); err != nil {
			s.Log.Warn("a command was cut short", "error", err)
		}
		s.mu.Unlock()
		conn.Close()
	}
}
