package agents

import (
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
)

// problems are the reasons that an agent may give. Any other could pass for the aggregator's own word.
var problems = []reason.Code{
	reason.NoTPM, reason.TPMBusy, reason.TPMLockedOut, reason.TPMAuthRequired, reason.TPMFailed, reason.NoEventLog, reason.NoIMALog,
}

// bounded returns what an agent says of its node as printable text within the API's bounds.
func bounded(in *v1alpha1.SelfReported) v1alpha1.SelfReported {
	out := *in
	out.Problems = first(out.Problems, v1alpha1.MaxProblems)
	out.Platform.KernelModules = first(out.Platform.KernelModules, v1alpha1.MaxKernelModules)
	out.Pods.Troubled = first(out.Pods.Troubled, v1alpha1.MaxTroubledPods)

	platform := &out.Platform
	clean(128, &out.AgentVersion, &platform.Vendor, &platform.Model, &platform.TPMManufacturer, &platform.TPMFirmware, &platform.Lockdown)
	for i := range platform.KernelModules {
		clean(64, &platform.KernelModules[i])
	}
	for i := range out.Problems {
		problem := &out.Problems[i]
		clean(v1alpha1.MaxMessage, &problem.Message)
		if !slices.Contains(problems, problem.Reason) {
			problem.Reason = reason.TPMFailed
		}
	}
	for i := range out.Pods.Troubled {
		pod := &out.Pods.Troubled[i]
		clean(63, &pod.Namespace, &pod.Container, &pod.Reason)
		clean(253, &pod.Name)
	}
	return out
}

// first copies, so that what is cut off is not kept in memory.
func first[T any](items []T, limit int) []T { return slices.Clone(items[:min(len(items), limit)]) }

func clean(limit int, fields ...*string) {
	for _, field := range fields {
		*field = strings.Clone(text.Line(*field, limit))
	}
}
