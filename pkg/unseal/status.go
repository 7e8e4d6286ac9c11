package unseal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/text"
)

// Finding returns an error as a status holds it.
func Finding(err error) v1alpha1.Finding {
	code := reason.Of(err)
	if code == "" {
		code = reason.Unavailable
	}
	return v1alpha1.Finding{Reason: code, Message: text.Line(err.Error(), v1alpha1.MaxMessage)}
}

// Faults is what is wrong with a VaultUnseal as a whole.
type Faults struct {
	// Halt keeps every server from being looked after.
	Halt error
	// Shares keeps any from being released. Doubt does not: enough may be right, or an earlier copy is used.
	Shares, Doubt error
}

// Summarise sets the count and the conditions of a status whose servers and shares are filled in.
func Summarise(vault *v1alpha1.VaultUnseal, status *v1alpha1.VaultUnsealStatus, faults Faults) {
	set := func(condition string, fine reason.Code, message string, fault error) {
		finding := v1alpha1.Finding{Reason: fine, Message: message}
		if fault != nil {
			finding = Finding(fault)
		}
		status.SetCondition(vault.Generation, condition, fault == nil, string(finding.Reason), finding.Message)
	}
	var held []string
	var sealed []error
	var wrong error
	for _, server := range status.Servers {
		if server.State != v1alpha1.StateUnsealed {
			sealed = append(sealed, reason.Errorf(server.Reason, "%s: %s", server.Name, server.Message))
		}
		switch server.Reason {
		case reason.HeldSealed:
			held = append(held, server.Name)
		case reason.SharesRejected:
			wrong = reason.Errorf(server.Reason, "%s", server.Message)
		}
	}
	status.Unsealed = fmt.Sprintf("%d/%d", len(status.Servers)-len(sealed), len(status.Servers))

	if len(status.Servers) == 0 {
		sealed = append(sealed, reason.Errorf(reason.NoVaultPods, "the StatefulSet %s has no replicas", vault.Spec.StatefulSet))
	}
	// Unsealed servers with no shares for their next start are not ready.
	set(v1alpha1.ConditionReady, reason.Unsealed, "every server is unsealed", cmp.Or(faults.Halt, cmp.Or(sealed...), faults.Shares))

	if len(held) > 0 {
		status.SetCondition(vault.Generation, v1alpha1.ConditionHeldSealed, true, string(reason.HeldSealed), fmt.Sprintf(
			"sealed while running, and left so until a restart or `plinth unseal resume %s -n %s`: %s", vault.Name, vault.Namespace, strings.Join(held, ", ")))
	} else {
		status.SetCondition(vault.Generation, v1alpha1.ConditionHeldSealed, false, "NoneHeld", "no server is held sealed")
	}

	if vault.Spec.Suspend {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionSharesValid)
	} else {
		if names := status.Shares.Wrong; wrong == nil && len(names) > 0 {
			wrong = reason.Errorf(reason.WrongShare, "Vault was unsealed without these shares, which are wrong: %s", strings.Join(names, ", "))
		}
		set(v1alpha1.ConditionSharesValid, "SharesRead", fmt.Sprintf("%d shares", status.Shares.Count), cmp.Or(faults.Shares, wrong, faults.Doubt))
	}

	if len(status.Shares.Holders) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionRedundant)
		return
	}
	var few error
	usable := UsableHolders(status)
	if usable < 2 {
		few = reason.Errorf(reason.TooFewHolders, "nodes that can open the shares: %d; the shares are lost with the last, so add one with `plinth unseal wrap %s -n %s --node NODE`",
			usable, vault.Name, vault.Namespace)
	}
	set(v1alpha1.ConditionRedundant, "EnoughHolders", fmt.Sprintf("%d nodes can open the shares", usable), few)
}

// UsableHolders counts the nodes that can be counted on to open wrapped shares.
func UsableHolders(status *v1alpha1.VaultUnsealStatus) int {
	return len(slices.DeleteFunc(slices.Clone(status.Shares.Holders), func(h v1alpha1.ShareHolder) bool { return h.Lost != "" }))
}

// Problems returns, in words, what is wrong with a VaultUnseal and is not said of any of its servers.
func Problems(vault *v1alpha1.VaultUnseal) (problems []string) {
	status := &vault.Status
	if status.ObservedGeneration != vault.Generation {
		problems = append(problems, "the aggregator has not seen the latest spec yet")
	}
	var said []string
	for _, server := range status.Servers {
		said = append(said, server.Message, text.Line(server.Name+": "+server.Message, v1alpha1.MaxMessage))
	}
	for _, c := range status.Conditions {
		if c.Type != v1alpha1.ConditionHeldSealed && c.Status == metav1.ConditionFalse && !slices.Contains(said, c.Message) {
			said, problems = append(said, c.Message), append(problems, c.Reason+": "+c.Message)
		}
	}
	return problems
}
