package quarantines

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestANodeCannotFillTheAggregatorsMemoryWithLargePods(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			http.Error(w, "it only lists", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"PodList","items":[{"metadata":{"name":"a"},"spec":{"nodeName":"n","containers":[{"args":[%q]}]}}]}`,
			strings.Repeat("x", 1<<20))
	}))
	t.Cleanup(server.Close)
	added := make(chan struct{}, 1)
	l := newLabeller(t.Context(), kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), func() { added <- struct{}{} })
	l.set("n", true)
	<-added
	if pod := l.nodes["n"].List()[0].(*corev1.Pod); pod.Spec.NodeName != "n" || pod.Size() > 1<<10 {
		t.Errorf("it keeps %d bytes of a pod on node %q", pod.Size(), pod.Spec.NodeName)
	}
}
