package network_test

import (
	"context"
	"errors"
	"net"
	"reflect"
	"testing"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/kube-network-policies/pkg/networkpolicy"
	adminv1 "sigs.k8s.io/network-policy-api/apis/v1alpha1"
	admininformers "sigs.k8s.io/network-policy-api/pkg/client/informers/externalversions"
)

// evaluator asks kube-network-policies, the Kubernetes project's own enforcer, what it would do with a
// packet. Nothing is started and nothing is sent: its caches are filled by hand, and addresses are data.
type evaluator struct {
	controller *networkpolicy.Controller
	stores     map[reflect.Type]cache.Store
}

// The last release for this version of Go exports its verdict only as a netfilter queue. So this reaches
// the function behind the queue; packet mirrors its argument, field for field.
//
//go:linkname evaluatePacket sigs.k8s.io/kube-network-policies/pkg/networkpolicy.(*Controller).evaluatePacket
func evaluatePacket(*networkpolicy.Controller, context.Context, packet) bool //nolint:revive // The first is the receiver.

type packet struct {
	_                uint32
	_                corev1.IPFamily
	srcIP, dstIP     net.IP
	proto            corev1.Protocol
	srcPort, dstPort int
	_                []byte
}

func newEvaluator(t testing.TB) *evaluator {
	t.Helper()
	client := fake.NewClientset()
	core, admin := informers.NewSharedInformerFactory(client, 0), admininformers.NewSharedInformerFactory(nil, 0).Policy().V1alpha1()
	policies, namespaces, pods := core.Networking().V1().NetworkPolicies(), core.Core().V1().Namespaces(), core.Core().V1().Pods()
	controller, err := networkpolicy.NewController(client, policies, namespaces, pods, core.Core().V1().Nodes(), nil,
		admin.AdminNetworkPolicies(), admin.BaselineAdminNetworkPolicies(),
		networkpolicy.Config{AdminNetworkPolicy: true, NodeName: "none", NRIdisabled: true})
	if err != nil {
		t.Fatal(err)
	}
	// With NRI off, it still asks that plugin about an address that no pod has. An empty one knows none.
	plugin := reflect.ValueOf(controller).Elem().FieldByName("nriPlugin")
	reflect.NewAt(plugin.Type(), unsafe.Pointer(plugin.UnsafeAddr())).Elem().Set(reflect.New(plugin.Type().Elem()))
	return &evaluator{controller, map[reflect.Type]cache.Store{
		reflect.TypeFor[*networkingv1.NetworkPolicy](): policies.Informer().GetStore(),
		reflect.TypeFor[*corev1.Namespace]():           namespaces.Informer().GetStore(),
		reflect.TypeFor[*corev1.Pod]():                 pods.Informer().GetStore(),
		reflect.TypeFor[*adminv1.AdminNetworkPolicy](): admin.AdminNetworkPolicies().Informer().GetStore(),
	}}
}

// load replaces all that the evaluator knows.
func (e *evaluator) load(objects ...runtime.Object) (err error) {
	for _, store := range e.stores {
		err = errors.Join(err, store.Replace(nil, ""))
	}
	for _, object := range objects {
		err = errors.Join(err, e.stores[reflect.TypeOf(object)].Add(object))
	}
	return err
}

func (e *evaluator) allows(from, to string, protocol corev1.Protocol, port int) bool {
	return evaluatePacket(e.controller, context.Background(), packet{srcIP: net.ParseIP(from), dstIP: net.ParseIP(to), proto: protocol, srcPort: 40000, dstPort: port})
}
