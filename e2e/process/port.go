package process

import (
	"errors"
	"fmt"
	"sync"
	"syscall"
)

// Ports reserves TCP ports on 127.0.0.1 for child programs. Its zero value is ready to use.
//
// A reservation is a socket that is bound with SO_REUSEADDR and never listens. Linux then gives its port
// to nobody who asks for a free one, yet lets a program that names the port listen on it, provided that
// it sets SO_REUSEADDR too, as Go's do. So the port stays its own across restarts.
type Ports struct {
	mu      sync.Mutex
	sockets []int
}

// Reserve returns a free address, as 127.0.0.1:PORT.
func (p *Ports) Reserve() (string, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("reserving a port: %w", err)
	}
	p.mu.Lock()
	p.sockets = append(p.sockets, socket)
	p.mu.Unlock()
	reuseErr := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	bindErr := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	address, nameErr := syscall.Getsockname(socket)
	if err := errors.Join(reuseErr, bindErr, nameErr); err != nil {
		return "", fmt.Errorf("reserving a port: %w", err)
	}
	return fmt.Sprintf("127.0.0.1:%d", address.(*syscall.SockaddrInet4).Port), nil
}

// Release gives up every reservation.
func (p *Ports) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		_ = syscall.Close(socket) // Nothing was sent that could be lost.
	}
	p.sockets = nil
}
