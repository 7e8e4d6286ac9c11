package installation

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestLapse(t *testing.T) {
	renewed := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		holder string
		age    time.Duration
		want   string
	}{
		{"a", 15 * time.Second, ""},
		{"a", 16 * time.Second, "its Lease was last renewed at 2027-01-01T12:00:00Z"},
		{"", 0, "nobody holds its Lease"},
	} {
		lease := &coordinationv1.LeaseSpec{HolderIdentity: &c.holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(renewed))}
		if got := lapse(lease, renewed.Add(c.age)); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
