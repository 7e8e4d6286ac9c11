// Command plinth-agent runs on every node. It answers the aggregator with its TPM's evidence, labels its
// Node, and takes the Node's trust away when the boot changes. docs/agent.md describes it.
package main

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/agent/attest"
	"plinth.dev/plinth/hardware/platform"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/hardware/tpm"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/marks"
)

func main() { cmdline.Main(newApp()) }

func newApp() *cli.App {
	return &cli.App{
		Name:  "plinth-agent",
		Usage: "attest this node to the Plinth aggregator",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "kubeconfig", Usage: "reach the API server as `FILE` says (default: as a pod does)"},
			&cli.StringFlag{Name: "node-name", Usage: "the `NAME` of this machine's Node", EnvVars: []string{"NODE_NAME"}},
			&cli.StringFlag{Name: "namespace", Usage: "the aggregator's `NAMESPACE`", Value: "plinth-system", EnvVars: []string{"POD_NAMESPACE"}},
			&cli.StringFlag{Name: "token-file", Usage: "show the aggregator the pod-bound token in `FILE`", Value: "/var/run/secrets/plinth/token"},
			&cli.StringFlag{Name: "aggregator", Usage: "dial `HOST:PORT`, and not the address that the aggregator publishes"},
			&cli.StringFlag{Name: "tpm", Usage: "the TPM's device, or an emulator's Unix socket, at `PATH`", Value: tpm.DefaultPath},
			&cli.StringFlag{Name: "endorsement-auth-file", Usage: "the password of the TPM's endorsement hierarchy is in `FILE`"},
			&cli.DurationFlag{Name: "poll-interval", Usage: "ask the TPM this often whether a PCR has moved", Value: attest.DefaultPoll},
			&cli.StringFlag{Name: "securityfs", Usage: "securityfs is mounted at `DIR`", Value: securityfs.DefaultDir},
			&cli.StringFlag{Name: "sysfs", Usage: "sysfs is mounted at `DIR`", Value: "/sys"},
			&cli.StringFlag{Name: "procfs", Usage: "procfs is mounted at `DIR`", Value: "/proc"},
			&cli.StringFlag{Name: "metrics-address", Usage: "serve /metrics, /healthz and /readyz at `HOST:PORT`; empty for nowhere", Value: "127.0.0.1:9810"},
			&cli.StringFlag{Name: "unverified-taint", Usage: "the `KEY` of the unverified taint", Value: marks.DefaultTaintKeys.Unverified},
			&cli.StringSliceFlag{Name: "features", Usage: "switch on these `FEATURES`, with commas between them"},
			cmdline.LogLevelFlag(slog.LevelInfo),
		},
		Action:   run,
		Commands: []*cli.Command{evidenceCommand()},
	}
}

// hardware returns what the flags point at, without touching it. The caller closes the TPM.
func hardware(c *cli.Context, log *slog.Logger) (attest.Hardware, error) {
	options := tpm.Options{Path: c.String("tpm"), Log: log}
	if path := c.String("endorsement-auth-file"); path != "" {
		auth, err := os.ReadFile(path)
		if err != nil {
			return attest.Hardware{}, fmt.Errorf("--endorsement-auth-file: %w", err)
		}
		options.EndorsementAuth = bytes.TrimRight(bytes.TrimPrefix(auth, []byte("\ufeff")), "\r\n")
	}
	return attest.Hardware{
		TPM:        tpm.New(options),
		SecurityFS: securityfs.New(c.String("securityfs"), options.Path),
		Machine:    platform.Machine{Sysfs: c.String("sysfs"), Procfs: c.String("procfs")},
	}, nil
}
