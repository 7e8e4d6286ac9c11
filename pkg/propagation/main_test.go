package propagation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/apply"
)

var testHub = Hub{ID: "0123456789", Namespace: "plinth-system"}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func compile(t testing.TB, spec string) (*Plan, error) {
	t.Helper()
	p := &v1alpha1.Propagation{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
		t.Fatal(err)
	}
	return Compile(p, testHub)
}

// serve returns a view of a server that holds these objects, by resource. Like a hostile member, it answers
// a list of one namespace with the objects of all.
func serve(t *testing.T, objects map[string][]string) *apply.View {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch resource := r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:]; {
		case resource == "v1":
			fmt.Fprint(w, `{"resources": [{"name": "secrets", "kind": "Secret", "namespaced": true},
				{"name": "configmaps", "kind": "ConfigMap", "namespaced": true}, {"name": "widgets", "kind": "Widget", "namespaced": true}]}`)
		case objects[resource] == nil:
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Query().Has("watch"):
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			var items []json.RawMessage
			for _, object := range objects[resource] {
				items = append(items, must(yaml.YAMLToJSON([]byte(object)))(t))
			}
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": %s}`, must(json.Marshal(items))(t))
		}
	}))
	t.Cleanup(server.Close)
	return must(apply.Connect(t.Context(), &rest.Config{Host: server.URL}, apply.Options{}))(t).Observer().View(func() {})
}

// travel returns the copies that a spec makes, and a line for each of them and for each refusal.
func travel(t *testing.T, spec string, objects map[string][]string) (*Copies, string) {
	t.Helper()
	plan := must(compile(t, spec))(t)
	direction := cmp.Or(plan.rules[0].Direction, v1alpha1.Push)
	selection := plan.Select(direction, serve(t, objects), func(string) (labels.Set, bool) { return nil, true }, nil)
	copies := new(Renderer).Render(selection, &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}, direction)
	var lines []string
	for _, c := range copies.Wanted {
		lines = append(lines, "copy "+c.Object.Ref().String())
	}
	for _, refusal := range append(copies.Refusals, copies.Unrendered...) {
		lines = append(lines, refusal.Error())
	}
	return copies, strings.Join(lines, "\n")
}
