package verdict

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
)

// year2001 tells a Unix time from a value such as "1".
const year2001 = 1_000_000_000

// Window returns the maintenance window that a Node's labels open, or nil. The window that was known
// stands while the label does, so that a label left behind does not excuse the node for ever.
func Window(labels map[string]string, known *v1alpha1.MaintenanceWindow, limit time.Duration, now time.Time) *v1alpha1.MaintenanceWindow {
	label, ok := labels[marks.Maintenance]
	if !ok || label == "false" {
		return nil
	}
	if known != nil && string(known.Label) == label {
		return known
	}
	until := now.Add(limit).Unix()
	if asked, err := strconv.ParseInt(label, 10, 64); err == nil && asked >= year2001 {
		until = min(until, asked)
	}
	return &v1alpha1.MaintenanceWindow{Label: v1alpha1.LabelValue(label), Until: metav1.Unix(until, 0)}
}
