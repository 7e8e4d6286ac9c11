package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/agent/attest"
	"plinth.dev/plinth/hardware/platform"
	"plinth.dev/plinth/hardware/securityfs"
	"plinth.dev/plinth/hardware/tpm"
	"plinth.dev/plinth/pkg/marks"
)

const minPoll = 10 * time.Millisecond

// options is a command line.
type options struct {
	help, version bool

	node, tpm, authFile       string
	securityfs, sysfs, procfs string
	logLevel                  slog.Level

	kubeconfig, namespace, tokenFile  string
	aggregator, metricsAddress, taint string
	poll                              time.Duration
	features                          []string

	evidence    bool
	file, nonce string
	noIMA       bool
}

// flags returns those of both commands, those of the agent proper, and those of evidence.
func (o *options) flags() (both, agent, evidence *pflag.FlagSet) {
	both, agent, evidence = new(pflag.FlagSet), new(pflag.FlagSet), new(pflag.FlagSet)
	both.StringVar(&o.node, "node-name", os.Getenv("NODE_NAME"), "the `NAME` of this machine's Node ($NODE_NAME)")
	both.StringVar(&o.tpm, "tpm", tpm.DefaultPath, "the TPM's device, or an emulator's Unix socket, at `PATH`")
	both.StringVar(&o.authFile, "endorsement-auth-file", "", "the password of the TPM's endorsement hierarchy is in `FILE`")
	both.StringVar(&o.securityfs, "securityfs", securityfs.DefaultDir, "securityfs is mounted at `DIR`")
	both.StringVar(&o.sysfs, "sysfs", "/sys", "sysfs is mounted at `DIR`")
	both.StringVar(&o.procfs, "procfs", "/proc", "procfs is mounted at `DIR`")
	both.TextVar(&o.logLevel, "log-level", o.logLevel, "log messages from this `LEVEL` up: debug, info, warn or error ($PLINTH_LOG_LEVEL)")
	both.BoolVarP(&o.help, "help", "h", false, "print this")
	both.BoolVar(&o.version, "version", false, "print the version")

	agent.StringVar(&o.kubeconfig, "kubeconfig", "", "reach the API server as `FILE` says, and not as a pod does")
	agent.StringVar(&o.namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "plinth-system"), "the aggregator's `NAMESPACE` ($POD_NAMESPACE)")
	agent.StringVar(&o.tokenFile, "token-file", "/var/run/secrets/plinth/token", "show the aggregator the pod-bound token in `FILE`")
	agent.StringVar(&o.aggregator, "aggregator", "", "dial `HOST:PORT`, and not the address that the aggregator publishes")
	agent.StringVar(&o.metricsAddress, "metrics-address", "127.0.0.1:9810", "serve /metrics, /healthz and /readyz at `HOST:PORT`; empty for nowhere")
	agent.StringVar(&o.taint, "unverified-taint", marks.DefaultTaintKeys.Unverified, "the `KEY` of the unverified taint")
	agent.DurationVar(&o.poll, "poll-interval", attest.DefaultPoll, "ask the TPM this often whether a PCR has moved")
	agent.StringSliceVar(&o.features, "features", nil, "switch on these `FEATURES`, with commas between them")

	evidence.StringVar(&o.nonce, "nonce", "", "quote these 32 `HEX` digits, chosen by whoever verifies, to prove that the evidence is new")
	evidence.BoolVar(&o.noIMA, "no-ima", false, "leave out the IMA log, which names the files that were run")
	return both, agent, evidence
}

func usage() string {
	both, agent, evidence := new(options).flags()
	return `plinth-agent --node-name NAME
    Attests this node to the Plinth aggregator, until it is stopped.

` + agent.FlagUsages() + `
plinth-agent evidence [FILE]
    Saves a quote, the boot log, the IMA log and the endorsement key as JSON, to FILE or to standard
    output, for "plinth verify" and "plinth policy learn". It needs a TPM and usually root, but no cluster.

` + evidence.FlagUsages() + "\nBoth take:\n\n" + both.FlagUsages()
}

// parse takes flags before and after arguments, and drops nothing silently.
func parse(args []string) (*options, error) {
	o := &options{}
	if level := os.Getenv("PLINTH_LOG_LEVEL"); level != "" {
		if err := o.logLevel.UnmarshalText([]byte(level)); err != nil {
			return nil, fmt.Errorf("PLINTH_LOG_LEVEL: %w", err)
		}
	}
	both, agent, evidence := o.flags()
	all := pflag.NewFlagSet(program, pflag.ContinueOnError)
	for _, set := range []*pflag.FlagSet{both, agent, evidence} {
		all.AddFlagSet(set)
	}
	if err := all.Parse(args); err != nil {
		return nil, err
	}
	o.help, o.evidence, o.file = o.help || all.Arg(0) == "help", all.Arg(0) == "evidence", all.Arg(1)
	foreign := evidence
	if o.evidence {
		foreign = agent
	}
	var err error
	all.Visit(func(flag *pflag.Flag) {
		if foreign.Lookup(flag.Name) != nil {
			err = fmt.Errorf("--%s is not a flag of this command", flag.Name)
		}
	})
	switch {
	case o.help || o.version:
		return o, nil
	case all.NArg() > 0 && !o.evidence:
		return nil, fmt.Errorf("unknown command %q: the only one is evidence", all.Arg(0))
	case all.NArg() > 2:
		return nil, fmt.Errorf("unexpected argument %q", all.Arg(2))
	case err != nil || o.evidence:
		return o, err
	}
	return o, o.checkAgent()
}

func (o *options) checkAgent() error {
	if o.node == "" {
		return errors.New("--node-name is missing")
	}
	for _, name := range []struct {
		flag, value string
		check       func(string) []string
	}{
		{"node-name", o.node, validation.IsDNS1123Subdomain},
		{"namespace", o.namespace, validation.IsDNS1123Label},
		{"unverified-taint", o.taint, validation.IsQualifiedName},
	} {
		if faults := name.check(name.value); len(faults) > 0 {
			return fmt.Errorf("--%s %q: %s", name.flag, name.value, strings.Join(faults, "; "))
		}
	}
	if _, _, err := net.SplitHostPort(o.aggregator); o.aggregator != "" && err != nil {
		return fmt.Errorf("--aggregator must be HOST:PORT: %w", err)
	}
	if o.poll < minPoll {
		return fmt.Errorf("--poll-interval must be at least %s", minPoll)
	}
	return nil
}

// hardware returns what the flags point at, without touching it. The caller closes the TPM.
func (o *options) hardware(log *slog.Logger) (attest.Hardware, error) {
	chip := tpm.Options{Path: o.tpm, Log: log}
	if o.authFile != "" {
		auth, err := os.ReadFile(o.authFile)
		if err != nil {
			return attest.Hardware{}, fmt.Errorf("--endorsement-auth-file: %w", err)
		}
		chip.EndorsementAuth = bytes.TrimRight(bytes.TrimPrefix(auth, []byte("\ufeff")), "\r\n")
	}
	return attest.Hardware{
		TPM:        tpm.New(chip),
		SecurityFS: securityfs.New(o.securityfs, o.tpm),
		Machine:    platform.Machine{Sysfs: o.sysfs, Procfs: o.procfs},
	}, nil
}
