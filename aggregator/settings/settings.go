// Package settings keeps the last valid ClusterConfig in force, and writes that object's status.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/verdict"
)

// Settings is a valid ClusterConfig with its defaults filled in. It is never changed once published.
type Settings struct {
	Spec             *v1alpha1.ClusterConfigSpec
	Timing           verdict.Timing
	Budget           intstr.IntOrString
	MaintenanceLimit time.Duration
}

// resolve checks spec, and names every field that is wrong.
func resolve(spec *v1alpha1.ClusterConfigSpec) (*Settings, error) {
	var errs []error
	duration := func(field string, value v1alpha1.Duration, fallback, least, most time.Duration) time.Duration {
		if value == "" {
			// A default gives way to the fields that it depends on.
			return max(fallback, least)
		}
		d, err := time.ParseDuration(string(value))
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", field, err))
		} else if d < least || d > most {
			errs = append(errs, fmt.Errorf("%s is %s, but must be from %s to %s", field, value, least, most))
		}
		return d
	}
	const week = 7 * 24 * time.Hour
	s := &Settings{Spec: spec, Budget: *cmp.Or(spec.Enforcement.Budget, new(intstr.FromString("10%")))}
	s.Timing.Interval = duration("attestation.interval", spec.Attestation.Interval, 10*time.Second, 100*time.Millisecond, time.Hour)
	s.Timing.Expiry = duration("attestation.expiry (at least two intervals)", spec.Attestation.Expiry, time.Minute, 2*s.Timing.Interval, 24*time.Hour)
	s.Timing.SilenceLimit = duration("attestation.silenceLimit (at least the expiry)", spec.Attestation.SilenceLimit, 10*time.Minute, s.Timing.Expiry, week)
	s.MaintenanceLimit = duration("enforcement.maintenanceLimit", spec.Enforcement.MaintenanceLimit, installation.DefaultMaintenanceLimit, time.Second, week)
	return s, errors.Join(errs...)
}
