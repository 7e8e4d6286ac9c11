// Package deviceplugin offers a node's TPM and securityfs to the kubelet as one extended resource. A
// container that is not privileged may open only the devices that a plugin has granted it.
//
// The resource is offered on a node that has neither too, so that its agent is scheduled and says so.
package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	socketName = "plinth-tpm.sock"
	// AgentRoot is where the agent's container finds the node's securityfs, under its own path.
	AgentRoot = "/host"
	// shares leaves room for a new agent while the kubelet still counts the last. The kernel's resource
	// manager keeps the users of a TPM apart.
	shares = 4
	// recheck is how soon a kubelet that has restarted, or a TPM that has appeared, is noticed.
	recheck = 500 * time.Millisecond
)

// Plugin is one device plugin.
type Plugin struct {
	// Resource is the name under which pods ask for it.
	Resource string
	// TPM and SecurityFS are paths of the node, which this process sees under Root.
	TPM, SecurityFS, Root string
	// Dir holds the kubelet's socket.
	Dir string
	Log *slog.Logger
}

// Run keeps the plugin registered until ctx ends.
func (p *Plugin) Run(ctx context.Context) {
	for last := ""; ctx.Err() == nil; {
		err := p.serve(ctx)
		if err == nil {
			last = ""
			continue
		}
		if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			p.Log.Warn("not registered with the kubelet; trying on", "error", err)
		}
		pause(ctx)
	}
}

// serve returns nil once the plugin must register again.
func (p *Plugin) serve(ctx context.Context) error {
	socket := filepath.Join(p.Dir, socketName)
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	ctx, dropped := context.WithCancel(ctx)
	defer dropped()
	server := grpc.NewServer()
	api.RegisterDevicePluginServer(server, &service{Plugin: p, dropped: dropped})
	go server.Serve(listener) //nolint:errcheck // It fails only with its socket, which the loop below sees.
	// Closing the listener removes the socket, which must happen before the next one is made.
	defer listener.Close()
	defer server.Stop()
	if err := p.register(ctx); err != nil {
		return err
	}
	p.Log.Info("registered with the kubelet", "resource", p.Resource, "offer", p.look().id(0))
	// A kubelet that starts removes every plugin's socket.
	for pause(ctx) {
		if _, err := os.Stat(socket); err != nil {
			break
		}
	}
	return nil
}

func (p *Plugin) register(ctx context.Context) error {
	kubelet := filepath.Join(p.Dir, filepath.Base(api.KubeletSocket))
	conn, err := grpc.NewClient("unix:"+kubelet, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, err = api.NewRegistrationClient(conn).Register(ctx, &api.RegisterRequest{Version: api.Version, Endpoint: socketName, ResourceName: p.Resource})
	if err != nil {
		return fmt.Errorf("calling %s (is devicePlugin.directory this kubelet's?): %w", kubelet, err)
	}
	return nil
}

// pause waits a little, and reports whether ctx goes on.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(recheck):
		return true
	}
}

// offer is what the node has.
type offer struct{ device, socket, securityFS bool }

func (p *Plugin) look() (o offer) {
	if info, err := os.Stat(filepath.Join(p.Root, p.TPM)); err == nil {
		o.device, o.socket = info.Mode()&fs.ModeCharDevice != 0, info.Mode()&fs.ModeSocket != 0
	}
	_, err := os.Stat(filepath.Join(p.Root, p.SecurityFS))
	o.securityFS = err == nil
	return o
}

// id names a share after what it grants. The kubelet remembers a pod's grant across a reboot, and only
// an ID that is no longer listed makes it give the pod up, as it must once a TPM is switched on or off.
func (o offer) id(share int) string {
	name := "no-tpm"
	if o.device {
		name = "tpm"
	} else if o.socket {
		name = "emulator"
	}
	if !o.securityFS {
		name += "-no-securityfs"
	}
	return fmt.Sprintf("%s-%d", name, share)
}

// service answers one kubelet.
type service struct {
	api.UnimplementedDevicePluginServer
	*Plugin
	dropped func()
}

func (*service) GetDevicePluginOptions(context.Context, *api.Empty) (*api.DevicePluginOptions, error) {
	return &api.DevicePluginOptions{}, nil
}

func (s *service) ListAndWatch(_ *api.Empty, stream grpc.ServerStreamingServer[api.ListAndWatchResponse]) error {
	// The kubelet never calls again by itself.
	defer s.dropped()
	for listed, more := "", true; more; more = pause(stream.Context()) {
		now := s.look()
		if now.id(0) == listed {
			continue
		}
		listed = now.id(0)
		list := &api.ListAndWatchResponse{}
		for share := range shares {
			list.Devices = append(list.Devices, &api.Device{ID: now.id(share), Health: api.Healthy})
		}
		if err := stream.Send(list); err != nil {
			return err
		}
	}
	return nil
}

func (s *service) Allocate(_ context.Context, request *api.AllocateRequest) (*api.AllocateResponse, error) {
	has, grant := s.look(), &api.ContainerAllocateResponse{}
	if has.device {
		grant.Devices = []*api.DeviceSpec{{HostPath: s.TPM, ContainerPath: s.TPM, Permissions: "rw"}}
	} else if has.socket {
		grant.Mounts = []*api.Mount{{HostPath: s.TPM, ContainerPath: s.TPM}}
	}
	if has.securityFS {
		grant.Mounts = append(grant.Mounts, &api.Mount{HostPath: s.SecurityFS, ContainerPath: filepath.Join(AgentRoot, s.SecurityFS), ReadOnly: true})
	}
	response := &api.AllocateResponse{}
	for range request.ContainerRequests {
		response.ContainerResponses = append(response.ContainerResponses, grant)
	}
	return response, nil
}
