package apply

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// No real API server gives these answers. A compromised one can.
func TestAnInventedListCostsLittleMoreThanItsSize(t *testing.T) {
	const maxBytes = 16 << 20
	owners := func(n int) string {
		return `{"metadata":{"name":"a","ownerReferences":[` + strings.Repeat("{},", n) + `{}]}}`
	}
	for name, items := range map[string]string{
		"tiny items":          strings.Repeat("{},", 4<<20) + "{}",
		"tiny metadata":       strings.Repeat(owners(10_000)+",", 400) + "{}",
		"one enormous object": owners(4 << 20),
	} {
		list := `{"metadata":{"resourceVersion":"2"},"items":[` + items + `]}`
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.URL.Path == "/api/v1" {
				_, _ = io.WriteString(w, `{"resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true}]}`)
			} else if !r.URL.Query().Has("watch") {
				_, _ = io.WriteString(w, list)
			}
		}))
		t.Cleanup(server.Close)
		cluster, err := Connect(t.Context(), &rest.Config{Host: server.URL}, Options{MaxBytes: maxBytes})
		if err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = cluster.Observer().View(func() {}).List(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, "")
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooMuch) || spent > 16*maxBytes {
			t.Errorf("%s: got %v after allocating %d MiB, want ErrTooMuch", name, err, spent>>20)
		}
	}
}
