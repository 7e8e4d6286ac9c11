// Package admission serves the webhooks that close what a label and a taint leave open: a Node that is
// not tainted yet, and a pod that skips the scheduler or tolerates everything.
package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

var placements = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "plinth_placements_total", Help: "Pods that require a Trusted node and were allowed onto one, or denied.",
}, []string{"result"})

// Fleet is what the webhooks ask.
type Fleet interface {
	Standing(node string) fleet.Standing
	Holds(node string, labels map[string]string) bool
}

// Register adds the webhooks to mux, under the paths that the chart names. They change nothing, and
// tell a caller no more than a Node's label does, so they need not know who calls.
func Register(mux *http.ServeMux, f Fleet, taints marks.TaintKeys) {
	mux.Handle("POST /admit/node", handle(func(node *corev1.Node) admission.Response { return taintNode(f, taints, node) }))
	mux.Handle("POST /admit/steer", handle(steerPod))
	mux.Handle("POST /admit/pod", handle(func(pod *corev1.Pod) admission.Response { return place(f, pod.Spec.NodeName) }))
	mux.Handle("POST /admit/binding", handle(func(binding *corev1.Binding) admission.Response { return place(f, binding.Target.Name) }))
}

func handle[T any](admit func(*T) admission.Response) http.Handler {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
		object := new(T)
		if err := json.Unmarshal(request.Object.Raw, object); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		return admit(object)
	})}
}

// taintNode makes a Node start out unverified. Unlike the admission policy that does the same, it also
// knows the policies that keep a name whatever labels it comes back with.
func taintNode(f Fleet, taints marks.TaintKeys, node *corev1.Node) admission.Response {
	taint := taints.UnverifiedTaint()
	if marks.Has(node.Spec.Taints, taint) || !f.Holds(node.Name, node.Labels) {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/taints", append(node.Spec.Taints, taint)))
}

// steerPod tells the scheduler which nodes place will allow. It would otherwise pick the same wrong
// one for ever. A kubelet checks the selector again when it restarts, so pods that name their node are
// left alone, as are the scheduler's other terms.
func steerPod(pod *corev1.Pod) admission.Response {
	if pod.Spec.NodeName != "" {
		return admission.Allowed("")
	}
	selector := map[string]string{}
	maps.Copy(selector, pod.Spec.NodeSelector)
	selector[marks.Trusted], selector[marks.Attested] = "true", "true"
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/nodeSelector", selector))
}

// place lets a pod of a namespace that requires trust onto node only if that is Trusted at this moment.
func place(f Fleet, node string) admission.Response {
	if node == "" {
		return admission.Allowed("")
	}
	s := f.Standing(node)
	if s.Grants() {
		placements.WithLabelValues("allowed").Inc()
		return admission.Allowed("")
	}
	placements.WithLabelValues("denied").Inc()
	why := fmt.Sprintf("is %s (%s)", s.Verdict, s.Reason)
	if s.Verdict == v1alpha1.Trusted && s.External {
		why = "is Trusted only on an external verifier's word"
	} else if s.Verdict == v1alpha1.Trusted {
		why = "has no recent quote"
	}
	return admission.Denied(fmt.Sprintf("the namespace is labelled %s=true, and node %q %s; see `plinth explain node`", marks.RequireTrusted, node, why))
}
