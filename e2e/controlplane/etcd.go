package controlplane

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
)

func (cp *ControlPlane) startEtcd(ctx context.Context) (err error) {
	anyPort := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config := embed.NewConfig()
	config.Dir = filepath.Join(cp.Dir, "etcd")
	config.ListenClientUrls, config.AdvertiseClientUrls = anyPort, anyPort
	config.ListenPeerUrls, config.AdvertisePeerUrls = anyPort, anyPort
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.EnableGRPCGateway = false
	config.UnsafeNoFsync = true
	// A lone member waits out one election timeout before it leads.
	config.TickMs, config.ElectionMs = 20, 100
	config.LogLevel, config.LogOutputs = "error", []string{cp.LogFile("etcd")}
	if cp.etcd, err = embed.StartEtcd(config); err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	select {
	case <-cp.etcd.Server.ReadyNotify():
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for etcd: %w", context.Cause(ctx))
	}
}

// Revision marks a moment in the history of what the API server has stored.
type Revision int64

// Revision returns the present moment.
func (cp *ControlPlane) Revision() Revision { return Revision(cp.etcd.Server.KV().Rev()) }

// Write is one change that the API server stored. A request that changes nothing stores nothing.
type Write struct {
	// Resource is the plural, without its group: nodes, nodereports, events.
	Resource string
	// Name is NAME or NAMESPACE/NAME.
	Name    string
	Deleted bool
}

// Writes is a stretch of history, in order.
type Writes []Write

// WritesSince returns every write after a moment in the last five minutes.
func (cp *ControlPlane) WritesSince(ctx context.Context, since Revision) (Writes, error) {
	until := cp.Revision()
	if since == until {
		return nil, nil
	}
	etcd := v3client.New(cp.etcd.Server)
	defer etcd.Close()
	var writes Writes
	// The empty prefix takes in the API server's own keys too, so the last revision is sure to arrive.
	for response := range etcd.Watch(ctx, "", clientv3.WithPrefix(), clientv3.WithRev(int64(since)+1)) {
		if err := response.Err(); err != nil {
			return nil, fmt.Errorf("reading etcd's history: %w", err)
		}
		for _, event := range response.Events {
			if key, ok := strings.CutPrefix(string(event.Kv.Key), "/registry/"); ok {
				writes = append(writes, parseWrite(key, event.Type == mvccpb.DELETE))
			}
			since = Revision(event.Kv.ModRevision)
		}
		if since >= until {
			return writes, nil
		}
	}
	return nil, fmt.Errorf("reading etcd's history: %w", context.Cause(ctx))
}

// storedAs holds the resources that keep an older name in etcd.
var storedAs = strings.NewReplacer(
	"/minions/", "/nodes/", "/services/specs/", "/services/", "/services/endpoints/", "/endpoints/")

func parseWrite(key string, deleted bool) Write {
	if group, rest, _ := strings.Cut(key, "/"); strings.Contains(group, ".") {
		key = rest
	}
	resource, name, _ := strings.Cut(storedAs.Replace("/" + key)[1:], "/")
	return Write{Resource: resource, Name: name, Deleted: deleted}
}

// Without leaves some resources out. Leases never rest: kubelets and the API server renew them.
func (w Writes) Without(resources ...string) Writes {
	return slices.DeleteFunc(slices.Clone(w), func(write Write) bool { return slices.Contains(resources, write.Resource) })
}

// Count returns the number of writes by resource.
func (w Writes) Count() map[string]int {
	count := map[string]int{}
	for _, write := range w {
		count[write.Resource]++
	}
	return count
}
