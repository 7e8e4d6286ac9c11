package settings

import (
	"strings"
	"testing"
	"time"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/verdict"
)

func TestResolve(t *testing.T) {
	for _, tc := range []struct {
		in      v1alpha1.AttestationConfig
		want    verdict.Timing
		invalid string
	}{
		{want: verdict.Timing{Interval: 10 * time.Second, Expiry: time.Minute, SilenceLimit: 10 * time.Minute}},
		{in: v1alpha1.AttestationConfig{Interval: "20m"}, want: verdict.Timing{Interval: 20 * time.Minute, Expiry: 40 * time.Minute, SilenceLimit: 40 * time.Minute}},
		{in: v1alpha1.AttestationConfig{Interval: "0s"}, invalid: "attestation.interval is 0s, but must be from 100ms"},
		{in: v1alpha1.AttestationConfig{Expiry: "15s"}, invalid: "attestation.expiry (at least two intervals) is 15s, but must be from 20s"},
		{in: v1alpha1.AttestationConfig{SilenceLimit: "30s"}, invalid: "attestation.silenceLimit"},
	} {
		got, err := resolve(&v1alpha1.ClusterConfigSpec{Attestation: tc.in})
		if tc.invalid != "" && (err == nil || !strings.Contains(err.Error(), tc.invalid)) || tc.invalid == "" && (err != nil || got.Timing != tc.want) {
			t.Errorf("%+v gives %+v, %v", tc.in, got.Timing, err)
		}
	}
}
