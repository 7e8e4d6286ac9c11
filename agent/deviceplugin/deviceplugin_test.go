package deviceplugin

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

// kubelet takes registrations. e2e/cluster has a real one, on a node that always has securityfs.
type kubelet struct {
	api.UnimplementedRegistrationServer
	registered chan *api.RegisterRequest
}

func (k *kubelet) Register(_ context.Context, request *api.RegisterRequest) (*api.Empty, error) {
	k.registered <- request
	return &api.Empty{}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheOfferFollowsTheNodeAndOutlivesTheKubelet(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	t.Chdir(t.TempDir())
	plugin := &Plugin{Resource: "tpm.plinth.dev/tpmrm0", TPM: "/tpmrm0", SecurityFS: "/security", Root: ".", Dir: ".", Log: slog.New(slog.DiscardHandler)}
	running.Go(func() { plugin.Run(ctx) })

	k, server := &kubelet{registered: make(chan *api.RegisterRequest, 8)}, grpc.NewServer()
	api.RegisterRegistrationServer(server, k)
	go server.Serve(must(net.Listen("unix", "kubelet.sock"))) //nolint:errcheck // It ends with the test.
	defer server.Stop()
	awaitRegistration := func() *api.RegisterRequest {
		select {
		case request := <-k.registered:
			return request
		case <-ctx.Done():
			t.Fatal("the plugin did not register")
			return nil
		}
	}

	conn := must(grpc.NewClient("unix:"+awaitRegistration().Endpoint, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	client := api.NewDevicePluginClient(conn)
	lists := must(client.ListAndWatch(ctx, &api.Empty{}))
	next := func(id string) *api.ContainerAllocateResponse {
		if got := must(lists.Recv()).Devices[0]; got.ID != id || got.Health != api.Healthy {
			t.Fatalf("the first device is %v, want %s", got, id)
		}
		request := &api.AllocateRequest{ContainerRequests: []*api.ContainerAllocateRequest{{DevicesIds: []string{id}}}}
		return must(client.Allocate(ctx, request)).ContainerResponses[0]
	}

	if grant := next("no-tpm-no-securityfs-0"); len(grant.Devices)+len(grant.Mounts) > 0 {
		t.Errorf("a bare node grants %v, with which no container could start", grant)
	}
	if err := os.Mkdir("security", 0o700); err != nil {
		t.Fatal(err)
	}
	if grant := next("no-tpm-0"); len(grant.Mounts) != 1 || !grant.Mounts[0].ReadOnly || grant.Mounts[0].ContainerPath != "/host/security" {
		t.Errorf("securityfs is granted as %v", grant)
	}
	if err := os.Symlink(os.DevNull, "tpmrm0"); err != nil {
		t.Fatal(err)
	}
	if grant := next("tpm-0"); len(grant.Devices) != 1 || grant.Devices[0].HostPath != "/tpmrm0" || grant.Devices[0].Permissions != "rw" {
		t.Errorf("the TPM is granted as %v", grant)
	}

	if err := os.Remove(filepath.Join(plugin.Dir, socketName)); err != nil {
		t.Fatal(err)
	}
	if request := awaitRegistration(); request.ResourceName != plugin.Resource {
		t.Errorf("it registered again as %v", request)
	}
}
