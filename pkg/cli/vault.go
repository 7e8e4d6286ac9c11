package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/custody"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/unseal"
)

var vaultTopic = topic{key: "vault", title: "Vault", feature: "vault"}

func init() {
	registerStatusSection(vaultTopic, listVaults, renderVaults)
	registerNodeSection(vaultTopic, vaultsOnNode, renderVaultsOnNode)
	registerUnder("explain", &cli.Command{
		Name: "vault", Usage: "Say how each server of a VaultUnseal stands, and why it is still sealed", ArgsUsage: "[NAME]",
		Description: describe("Without NAME it explains every VaultUnseal, or those of -n. The exit code is 1 unless all are Ready.",
			"plinth explain vault", "plinth explain vault vault -n vault"),
		Action: online(explainVaults),
	})
}

// vaultState is one VaultUnseal in an answer.
type vaultState struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Ready     bool   `json:"ready"`
	// Source says where the shares are.
	Source string `json:"source"`
	// Problems has what is wrong beyond the single servers.
	Problems []string               `json:"problems,omitempty"`
	Unsealed string                 `json:"unsealed"`
	Servers  []v1alpha1.VaultServer `json:"servers"`
	Shares   v1alpha1.SharesStatus  `json:"shares"`
}

func (v vaultState) title() string { return v.Namespace + "/" + v.Name }

func stateOfVault(vault *v1alpha1.VaultUnseal) vaultState {
	status := &vault.Status
	v := vaultState{
		Namespace: vault.Namespace, Name: vault.Name, Problems: unseal.Problems(vault), Unsealed: cmp.Or(status.Unsealed, "?"),
		Servers: append([]v1alpha1.VaultServer{}, status.Servers...), Shares: status.Shares,
	}
	if ready := status.Ready(); ready != nil {
		v.Ready = ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == vault.Generation
	}
	switch source := vault.Spec.Shares; {
	case source.Secret != nil:
		v.Source = fmt.Sprintf("the Secret %s", source.Secret.Name)
	case source.Wrapped != nil:
		v.Source = fmt.Sprintf("the Secret %s, wrapped to TPMs", source.Wrapped.Name)
	case source.KV != nil:
		v.Source = fmt.Sprintf("%s of %s", source.KV.Path, cmp.Or(source.KV.Address, "this Vault"))
	}
	return v
}

func listVaults(ctx context.Context, cluster *kube.Cluster) ([]vaultState, error) {
	return listVaultsIn(ctx, cluster, "")
}

// listVaultsIn puts those that need attention first.
func listVaultsIn(ctx context.Context, cluster *kube.Cluster, namespace string) ([]vaultState, error) {
	vaults, err := kube.For[v1alpha1.VaultUnseal](cluster).In(namespace).List(ctx, metav1.ListOptions{})
	troubled, fine := []vaultState{}, []vaultState{}
	for i := range vaults {
		if v := stateOfVault(&vaults[i]); v.Ready && len(v.Problems) == 0 {
			fine = append(fine, v)
		} else {
			troubled = append(troubled, v)
		}
	}
	return append(troubled, fine...), err
}

func sealCell(state v1alpha1.SealState) cell {
	return map[v1alpha1.SealState]tone{v1alpha1.StateUnsealed: good, v1alpha1.StateSealed: bad, v1alpha1.StateUnknown: wary}[state].of(state)
}

func whySealed(s v1alpha1.VaultServer) string {
	if s.State == v1alpha1.StateUnsealed {
		return s.Message
	}
	return fmt.Sprintf("%s: %s", s.Reason, s.Message)
}

func renderVaults(p *page, vaults []vaultState) {
	var rows, problems []row
	for _, v := range vaults {
		for _, s := range v.Servers {
			rows = append(rows, row{v.title(), s.Name, cmp.Or(s.Node, "-"), sealCell(s.State), whySealed(s)})
		}
		for _, problem := range v.Problems {
			problems = append(problems, row{v.title(), wary.of(problem)})
		}
	}
	p.shortTable([]string{"VAULTUNSEAL", "SERVER", "NODE", "STATE", "WHY"}, rows)
	p.shortTable(nil, problems)
}

// vaultsOnNode returns the VaultUnseals that a node has a part in, cut down to that part.
func vaultsOnNode(ctx context.Context, cluster *kube.Cluster, subject nodeSubject) ([]vaultState, error) {
	vaults, err := listVaults(ctx, cluster)
	for i := range vaults {
		v := &vaults[i]
		v.Servers = slices.DeleteFunc(v.Servers, func(s v1alpha1.VaultServer) bool { return s.Node != subject.name })
		v.Shares.Holders = slices.DeleteFunc(v.Shares.Holders, func(h v1alpha1.ShareHolder) bool { return h.Node != subject.name })
	}
	return slices.DeleteFunc(vaults, func(v vaultState) bool { return len(v.Servers)+len(v.Shares.Holders) == 0 }), err
}

func renderVaultsOnNode(p *page, vaults []vaultState) {
	var rows []row
	for _, v := range vaults {
		for _, s := range v.Servers {
			rows = append(rows, row{v.title(), s.Name, sealCell(s.State), whySealed(s)})
		}
		for _, h := range v.Shares.Holders {
			rows = append(rows, row{v.title(), "wrapped shares", holderCell(h), h.Lost})
		}
	}
	p.shortTable(nil, rows)
}

func holderCell(h v1alpha1.ShareHolder) cell {
	if h.Lost != "" {
		return bad.of("Lost")
	}
	return good.of("Holder")
}

func explainVaults(s *session, cluster *kube.Cluster) (err error) {
	var answer struct {
		// Stale says why the rest may be out of date.
		Stale  string       `json:"stale,omitempty"`
		Vaults []vaultState `json:"vaults"`
	}
	if s.Args().Present() {
		vault, err := custody.Get(s.ctx, cluster, s.Args().First())
		if err != nil {
			return err
		}
		answer.Vaults = []vaultState{stateOfVault(vault)}
	} else if answer.Vaults, err = listVaultsIn(s.ctx, cluster, s.String("namespace")); err != nil {
		return err
	}
	// A Vault's owner need not have the right to see this.
	if setup, err := installation.Read(s.ctx, cluster); err == nil {
		if a := setup.Aggregator(s.ctx, cluster); a.State == installation.Down {
			answer.Stale = "The aggregator is down (" + a.Message + "). Nothing is unsealed until it is back, and what follows may be out of date."
		} else if !setup.Enabled(vaultTopic.feature) {
			answer.Stale = "The feature is off, so nothing is unsealed: set the chart's features.vault.enabled."
		}
	}
	if err := s.print(answer, func(p *page) {
		if answer.Stale != "" {
			p.say(bad, "%s", answer.Stale)
		}
		if len(answer.Vaults) == 0 {
			p.line("There is no VaultUnseal.")
		}
		for _, v := range answer.Vaults {
			p.section(fmt.Sprintf("VaultUnseal %s: %s unsealed", v.title(), v.Unsealed), v.render)
		}
	}); err != nil {
		return err
	}
	if answer.Stale != "" || slices.ContainsFunc(answer.Vaults, func(v vaultState) bool { return !v.Ready }) {
		return cmdline.ErrNo
	}
	return nil
}

func (v vaultState) render(p *page) {
	var servers, holders []row
	for _, s := range v.Servers {
		servers = append(servers, row{s.Name, cmp.Or(s.Node, "-"), sealCell(s.State), whySealed(s)})
	}
	for _, h := range v.Shares.Holders {
		holders = append(holders, row{h.Node, holderCell(h), h.Lost})
	}
	p.table([]string{"SERVER", "NODE", "STATE", "WHY"}, servers)
	p.line("%s from %s", count(v.Shares.Count, "share"), v.Source)
	p.indented(func() { p.table(nil, holders) })
	for _, problem := range v.Problems {
		p.say(wary, "%s", problem)
	}
}
