// Package secl takes verdicts from the HostAttributesCrd objects that Intel SecL's Integration Hub
// writes. It believes only what the hub signed; the plain fields beside the signatures are ignored.
package secl

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"plinth.dev/plinth/aggregator/loop"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/verdict"
)

// crdRetry is how often to look for the CRD while it is not installed.
const crdRetry = 3 * time.Second

var groupVersion = schema.GroupVersion{Group: "crd.isecl.intel.com", Version: "v1beta1"}

// hostAttributes is the part of a HostAttributesCrd that is read.
type hostAttributes struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		HostList []host `json:"hostList"`
	} `json:"spec"`
}

type host struct {
	HostName string `json:"hostName"`
	HVS      string `json:"hvsSignedTrustReport"`
	SGX      string `json:"sgxSignedTrustReport"`
}

type hostAttributesList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []hostAttributes `json:"items"`
}

func (h *hostAttributes) DeepCopyObject() runtime.Object {
	out := *h
	out.ObjectMeta, out.Spec.HostList = *h.DeepCopy(), slices.Clone(h.Spec.HostList)
	return &out
}

func (l *hostAttributesList) DeepCopyObject() runtime.Object {
	out := &hostAttributesList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*hostAttributes))
	}
	return out
}

// Source holds the hub's reports.
type Source struct {
	mgr     manager.Manager
	changed func(node string)
	loaded  chan struct{}

	mu sync.Mutex // guards the rest
	// listed has the hosts of each object, and entries what the objects say of each host.
	listed  map[place][]string
	entries map[place]*entry
}

// place is an object or a host, in a namespace.
type place struct{ namespace, name string }

type entry struct {
	// byObject has an item for each object that lists the host: one hub writes HVS reports, another SGX ones.
	byObject map[string]host
	// opened caches the checked reports by public key, until byObject changes.
	opened map[string]reports
}

// New adds a Source to mgr. It calls changed with each node whose reports change.
func New(mgr manager.Manager, changed func(node string)) (*Source, error) {
	mgr.GetScheme().AddKnownTypeWithName(groupVersion.WithKind("HostAttributesCrd"), &hostAttributes{})
	mgr.GetScheme().AddKnownTypeWithName(groupVersion.WithKind("HostAttributesCrdList"), &hostAttributesList{})
	metav1.AddToGroupVersion(mgr.GetScheme(), groupVersion)
	s := &Source{mgr: mgr, changed: changed, loaded: make(chan struct{}), listed: map[place][]string{}, entries: map[place]*entry{}}
	return s, mgr.Add(s)
}

// Start watches the objects as soon as their CRD is installed.
func (s *Source) Start(ctx context.Context) error {
	markLoaded := sync.OnceFunc(func() { close(s.loaded) })
	for {
		err := loop.Follow(ctx, s.mgr.GetCache(), s.observe)
		if err != nil && !meta.IsNoMatchError(err) && ctx.Err() == nil {
			return err
		}
		markLoaded()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(crdRetry):
		}
	}
}

// Loaded is closed once every stored report is known.
func (s *Source) Loaded() <-chan struct{} { return s.loaded }

func (s *Source) observe(object *hostAttributes, deleted bool) {
	now := map[string]host{}
	if !deleted {
		for _, h := range object.Spec.HostList {
			// Node names are in lower case, whatever the host calls itself.
			now[strings.ToLower(h.HostName)] = h
		}
	}
	at, names := place{object.Namespace, object.Name}, slices.Collect(maps.Keys(now))

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Concat(s.listed[at], names) {
		key := place{object.Namespace, name}
		e := s.entries[key]
		if e == nil {
			e = &entry{byObject: map[string]host{}}
		}
		h, listed := now[name]
		if e.byObject[object.Name] == h {
			continue
		}
		e.opened, e.byObject[object.Name], s.entries[key] = map[string]reports{}, h, e
		if !listed {
			delete(e.byObject, object.Name)
		}
		if len(e.byObject) == 0 {
			delete(s.entries, key)
		}
		s.changed(name)
	}
	if s.listed[at] = names; deleted {
		delete(s.listed, at)
	}
}

// Check says what is wrong with source, if anything.
func (*Source) Check(source *v1alpha1.External) error {
	_, err := parseKey(source.HostAttributes.PublicKey)
	return err
}

// Statement returns what the hub that source names says of a node.
func (s *Source) Statement(source *v1alpha1.External, node string, now time.Time) verdict.Statement {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, key := s.entries[place{source.HostAttributes.Namespace, node}], source.HostAttributes.PublicKey
	if e == nil {
		return reports{}.statement(now)
	}
	if _, ok := e.opened[key]; !ok {
		e.opened[key] = open(key, slices.Collect(maps.Values(e.byObject)))
	}
	return e.opened[key].statement(now)
}
