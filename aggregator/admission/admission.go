// Package admission serves the webhooks that close what a label and a taint leave open: a Node that is
// not tainted yet, and a pod that skips the scheduler or tolerates everything.
package admission

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

var podAdmissions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "plinth_pod_admissions_total", Help: "Pods that require a Trusted node and were allowed onto one, or denied.",
}, []string{"result"})

// Fleet is what the webhooks ask.
type Fleet interface {
	Standing(node string) fleet.Standing
	Holds(node string, labels map[string]string) bool
}

// Anyone who can reach the port can call a webhook, and JSON can decode into a thousand times its size.
// So objects are read into types with no lists, few at a time.
const (
	maxBody     = 4 << 20
	maxDecoding = 4
)

type node struct {
	Metadata struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Taints json.RawMessage `json:"taints"`
	} `json:"spec"`
}

type pod struct {
	Spec struct {
		NodeName     string          `json:"nodeName"`
		NodeSelector json.RawMessage `json:"nodeSelector"`
	} `json:"spec"`
}

type binding struct {
	Target struct {
		Name string `json:"name"`
	} `json:"target"`
}

// Register adds the webhooks to mux, under the paths that the chart names. They change nothing, and
// tell a caller no more than a Node's label does, so they need not know who calls.
func Register(mux *http.ServeMux, f Fleet, taints marks.TaintKeys) {
	turns := make(chan struct{}, maxDecoding)
	mux.Handle("POST /admit/node", handle(turns, func(n *node) admission.Response { return taintNode(f, taints, n) }))
	mux.Handle("POST /admit/steer", handle(turns, steerPod))
	mux.Handle("POST /admit/pod", handle(turns, func(p *pod) admission.Response { return place(f, p.Spec.NodeName) }))
	mux.Handle("POST /admit/binding", handle(turns, func(b *binding) admission.Response { return place(f, b.Target.Name) }))
}

func handle[T any](turns chan struct{}, admit func(*T) admission.Response) http.HandlerFunc {
	decide := func(body []byte) (*admission.Response, error) {
		turns <- struct{}{}
		defer func() { <-turns }()
		var review struct {
			Request struct {
				UID    types.UID `json:"uid"`
				Object T         `json:"object"`
			} `json:"request"`
		}
		if err := json.Unmarshal(body, &review); err != nil {
			return nil, err
		}
		response := admit(&review.Request.Object)
		return &response, response.Complete(admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{UID: review.Request.UID}})
	}
	return func(w http.ResponseWriter, r *http.Request) {
		// The body is read before taking a turn, so that a caller who stalls holds none.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		var response *admission.Response
		if err == nil {
			response, err = decide(body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		// A caller that has gone needs no telling.
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
			TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
			Response: &response.AdmissionResponse,
		})
	}
}

// taintNode makes a Node start out unverified; the chart sends only those that lack the taint. Unlike
// the admission policy that does the same, it also knows the policies that keep a name whatever labels
// it comes back with.
func taintNode(f Fleet, taints marks.TaintKeys, n *node) admission.Response {
	switch {
	case !f.Holds(n.Metadata.Name, n.Metadata.Labels):
		return admission.Allowed("")
	case n.Spec.Taints == nil:
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/taints", []corev1.Taint{taints.UnverifiedTaint()}))
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/taints/-", taints.UnverifiedTaint()))
}

// steerPod tells the scheduler which nodes place will allow. It would otherwise pick the same wrong
// one for ever. A pod that names its node never meets the scheduler.
func steerPod(p *pod) admission.Response {
	if p.Spec.NodeName != "" {
		return admission.Allowed("")
	}
	var patch []jsonpatch.Operation
	if p.Spec.NodeSelector == nil {
		patch = append(patch, jsonpatch.NewOperation("add", "/spec/nodeSelector", struct{}{}))
	}
	for _, label := range []string{marks.Trusted, marks.Attested} {
		patch = append(patch, jsonpatch.NewOperation("add", "/spec/nodeSelector/"+strings.ReplaceAll(label, "/", "~1"), "true"))
	}
	return admission.Patched("", patch...)
}

// place lets a pod of a namespace that requires trust onto node only if that is Trusted at this moment.
func place(f Fleet, node string) admission.Response {
	if node == "" {
		return admission.Allowed("")
	}
	s := f.Standing(node)
	if s.Grants() {
		podAdmissions.WithLabelValues("allowed").Inc()
		return admission.Allowed("")
	}
	podAdmissions.WithLabelValues("denied").Inc()
	why := fmt.Sprintf("is %s (%s)", s.Verdict, s.Reason)
	if s.Verdict == v1alpha1.Trusted && s.External {
		why = "is Trusted only on an external verifier's word"
	} else if s.Verdict == v1alpha1.Trusted {
		why = "has no recent quote"
	}
	return admission.Denied(fmt.Sprintf("the namespace is labelled %s=true, and node %.253q %s; see `plinth explain node`", marks.RequireTrusted, node, why))
}
