package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/e2e/vaultpods"
)

func init() { verbs = append(verbs, vaultVerb) }

// theVault is nil until `vault start`. The session's lock guards it.
var theVault *vaultpods.Vault

func vaultVerb(s *session) *cli.Command {
	return &cli.Command{Name: "vault", Usage: "run a real Vault behind a pod", Subcommands: []*cli.Command{{
		Name: "start", ArgsUsage: "NODE",
		Usage: "start an initialised Vault on a node, with its VaultUnseal, and print export lines for the vault client; a second start moves it",
		Action: func(c *cli.Context) error {
			node, err := s.bed.Node(c.Args().First())
			if err != nil {
				return err
			}
			if err := startVault(c.Context, s.bed, node.Name); err != nil {
				return err
			}
			return printVault(c.App.Writer)
		},
	}, {
		Name: "restart", Usage: "restart Vault in a new container, which leaves it sealed until Plinth acts",
		Action: func(c *cli.Context) error {
			if theVault == nil {
				return errors.New("there is no Vault: run `vault start NODE` first")
			}
			if err := restartVault(c.Context); err != nil {
				return err
			}
			return printVault(c.App.Writer)
		},
	}}}
}

func startVault(ctx context.Context, bed *testbed.Testbed, node string) error {
	if theVault != nil {
		theVault.Nodes[0] = node
		return restartVault(ctx)
	}
	vault, err := vaultpods.Start(ctx, bed, vaultpods.Options{Namespace: "vault", Nodes: []string{node}})
	if err != nil {
		return err
	}
	theVault = vault
	return bed.Apply(ctx, vault.Manifest())
}

// restartVault also puts the pod back, if it has been evicted.
func restartVault(ctx context.Context) error {
	pod := theVault.Pods[0]
	pod.Stop()
	if err := pod.Place(ctx, theVault.Nodes[0]); err != nil {
		return err
	}
	return pod.Restart(ctx)
}

func printVault(w io.Writer) error {
	_, err := fmt.Fprintf(w, "export VAULT_ADDR=%s\nexport VAULT_CACERT=%s\nexport VAULT_TOKEN=%s\n",
		shellQuote(theVault.Pods[0].Address()), shellQuote(theVault.TLS.CAFile), shellQuote(theVault.Keys.Token))
	return err
}
