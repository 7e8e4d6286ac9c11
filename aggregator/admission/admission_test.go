package admission_test

import (
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"plinth.dev/plinth/aggregator/admission"
	"plinth.dev/plinth/aggregator/fleet"
	"plinth.dev/plinth/pkg/marks"
)

type noNodes struct{}

func (noNodes) Standing(string) fleet.Standing       { return fleet.Standing{} }
func (noNodes) Holds(string, map[string]string) bool { return true }

func TestARequestCostsLittleMoreThanItsSize(t *testing.T) {
	mux := http.NewServeMux()
	admission.Register(mux, noNodes{}, marks.DefaultTaintKeys)
	post := func(path string, items int) (status int, spent, size uint64) {
		list := "[" + strings.Repeat("{},", items) + "{}]"
		body := `{"request":{"object":{"spec":{"containers":` + list + `,"taints":` + list + `}}}}`
		response := httptest.NewRecorder()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		mux.ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
		runtime.ReadMemStats(&after)
		return response.Code, after.TotalAlloc - before.TotalAlloc, uint64(len(body))
	}
	for _, path := range []string{"/admit/node", "/admit/steer", "/admit/pod", "/admit/binding"} {
		if status, spent, size := post(path, 100_000); status != http.StatusOK || spent > 10*size {
			t.Errorf("%s: status %d after allocating %d bytes for %d", path, status, spent, size)
		}
		if status, _, _ := post(path, 1_000_000); status != http.StatusBadRequest {
			t.Errorf("%s: status %d for a body past the limit", path, status)
		}
	}
}
