package marker

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/marks"
	"plinth.dev/plinth/pkg/reason"
)

// The labels that an agent sets. Each is absent unless it holds.
const (
	LabelTPM             = marks.PlatformPrefix + "tpm"
	LabelTPMManufacturer = marks.PlatformPrefix + "tpm-manufacturer"
	LabelTPMFirmware     = marks.PlatformPrefix + "tpm-firmware"
	LabelSGX             = marks.PlatformPrefix + "sgx"
	LabelTDX             = marks.PlatformPrefix + "tdx"
	LabelSEV             = marks.PlatformPrefix + "sev"
	LabelIOMMU           = marks.PlatformPrefix + "iommu"
	LabelSRIOV           = marks.PlatformPrefix + "sriov"
	LabelLockdown        = marks.PlatformPrefix + "lockdown"
)

// Lower returns what takes trust from a node that was verified in another boot than that of fingerprint.
// An empty fingerprint means that the TPM has not been read, which is no reason to.
func Lower(node *corev1.Node, fingerprint string, unverified corev1.Taint) marks.Change {
	labels := node.Labels
	enforced := labels[marks.Enforced]
	if fingerprint == "" || labels[marks.Boot] == fingerprint || labels[marks.Trusted] != "true" ||
		enforced == "" || labels[marks.Released] == "true" || labels[marks.External] == "true" {
		return marks.Change{}
	}
	change := marks.Change{DropLabel: func(key string) bool { return key == marks.Trusted }}
	if enforced == marks.EnforcedTaints {
		change.Taints = []corev1.Taint{unverified}
	}
	return change
}

// Describe returns what makes a node's platform labels agree with a report.
func Describe(report *v1alpha1.SelfReported) marks.Change {
	if report == nil {
		return marks.Change{}
	}
	p := report.Platform
	labels := map[string]string{}
	for key, value := range map[string]string{LabelTPMManufacturer: p.TPMManufacturer, LabelTPMFirmware: p.TPMFirmware, LabelLockdown: p.Lockdown} {
		if value = labelValue(value); value != "" {
			labels[key] = value
		}
	}
	for key, has := range map[string]bool{LabelSGX: p.SGX, LabelTDX: p.TDX, LabelSEV: p.SEV, LabelIOMMU: p.IOMMU, LabelSRIOV: p.SRIOV} {
		if has {
			labels[key] = "true"
		}
	}
	if p.TPMManufacturer == v1alpha1.SimulatedManufacturer {
		labels[v1alpha1.SimulatedLabel] = "true"
	}
	answered := p.TPMFirmware != ""
	if answered {
		labels[LabelTPM] = "2.0"
	}
	// Of a TPM that is there and has not answered yet, nothing is known: its labels stay.
	known := answered || slices.ContainsFunc(report.Problems, func(f v1alpha1.Finding) bool { return f.Reason == reason.NoTPM })
	return marks.Change{Labels: labels, DropLabel: func(key string) bool {
		return strings.HasPrefix(key, marks.PlatformPrefix) && (known || !strings.HasPrefix(key, LabelTPM) && key != v1alpha1.SimulatedLabel)
	}}
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// labelValue makes a valid label value of what firmware says, since one bad value fails the whole patch.
func labelValue(s string) string {
	s = notInLabel.ReplaceAllString(s, "-")
	return strings.Trim(s[:min(len(s), validation.LabelValueMaxLength)], "_.-")
}
