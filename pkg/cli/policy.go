package cli

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/aggregatorapi"
	"plinth.dev/plinth/pkg/bundle"
	"plinth.dev/plinth/pkg/dryrun"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/learn"
	"plinth.dev/plinth/pkg/text"
	"plinth.dev/plinth/pkg/verify"
)

func init() {
	register(&cli.Command{Name: "policy", Usage: "Write, try and maintain trust policies"})
}

func policyFilesFlag(usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: "filename", Aliases: []string{"f"}, Usage: usage, TakesFile: true}
}

// readProposal reads the files that -f names.
func (s *session) readProposal() (*dryrun.Proposal, error) {
	objects, err := s.readManifests(s.StringSlice("filename")...)
	if err != nil {
		return nil, err
	}
	proposal, err := dryrun.NewProposal(objects)
	if err == nil && proposal.Ignored != nil {
		s.note("Ignoring %s.", text.List(proposal.Ignored))
	}
	return proposal, err
}

func (s *session) readEvidence(path string) (*bundle.Bundle, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := bundle.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

// liveEvidence fetches evidence from the aggregator, which it does not look for until that is needed.
func (s *session) liveEvidence(cluster *kube.Cluster, namespace string) dryrun.Evidence {
	connect := sync.OnceValues(func() (*aggregatorapi.Client, error) {
		return aggregatorapi.NewClient(s.ctx, cluster.Config, namespace, s.String("aggregator-address"))
	})
	return func(node string) (*bundle.Bundle, error) {
		client, err := connect()
		if err != nil {
			return nil, err
		}
		return client.Evidence(s.ctx, node)
	}
}

// learnFiles gathers what hosts have measured. A list that lacked one host's files would fail it.
func learnFiles(hosts []string, evidence dryrun.Evidence) (*learn.Files, error) {
	files := &learn.Files{}
	var failed []string
	var first error
	for i, err := range kube.Each(hosts, func(host string) error {
		saved, err := evidence(host)
		if err != nil {
			return err
		}
		quote, err := verify.Offline(saved)
		if err != nil {
			return err
		}
		if saved.IMA == nil {
			return errors.New("its evidence has no IMA log")
		}
		return files.Add(host, quote, saved.IMA)
	}) {
		if err != nil {
			if failed = append(failed, hosts[i]); first == nil {
				first = err
			}
		}
	}
	if first != nil {
		return nil, fmt.Errorf("could not tell which files ran on %s\n%s: %w", text.List(failed), failed[0], first)
	}
	return files, nil
}

// comment writes a page to standard output as YAML comments.
func (s *session) comment(render func(*page)) error {
	var plain, commented strings.Builder
	if err := show(&plain, render); err != nil {
		return err
	}
	for line := range strings.Lines(plain.String()) {
		commented.WriteString(strings.TrimSpace("# "+line) + "\n")
	}
	_, err := fmt.Fprint(s.App.Writer, commented.String())
	return err
}
