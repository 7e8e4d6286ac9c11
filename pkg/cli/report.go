package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/aggregatorapi"
	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/installation"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	register(&cli.Command{
		Name: "report", Usage: "Print a node's signed trust report, or the keys that verify it", ArgsUsage: "[NODE]", Category: lookCategory,
		Description: describe("The report is a JWT that any JOSE library can check offline against the key set. -o json adds its\n"+
			"payload. Exits with 1 if the report says that the node is not trusted.",
			"plinth report worker-7 > worker-7.jwt", "plinth report --keys > jwks.json"),
		Flags: []cli.Flag{
			switchFlag("keys", "print the JSON Web Key Set, in place of a report"),
			&cli.StringFlag{Name: "nonce", Usage: "`TEXT` for the report to repeat, which shows that it is new"},
		},
		Action: online(report),
	})
}

func report(s *session, cluster *kube.Cluster) error {
	nodes, err := s.nodes()
	if err != nil {
		return err
	}
	if s.Bool("keys") == (len(nodes) > 0) {
		return errors.New("name a node or pass --keys, but not both")
	}
	setup, err := installation.Read(s.ctx, cluster)
	if err != nil {
		return err
	} else if !setup.Recorded() {
		return errors.New("no aggregator has run in this cluster: see `plinth status`")
	}
	namespace := setup.Config.Status.Aggregator.Namespace
	keys, err := aggregatorapi.Keys(s.ctx, cluster.Config, namespace)
	if err != nil {
		return err
	}
	var keySet jose.JSONWebKeySet
	if err := json.Unmarshal(keys, &keySet); err != nil {
		return fmt.Errorf("reading the aggregator's published keys: %w", err)
	}
	if s.Bool("keys") {
		return s.print(keySet, func(p *page) { p.lines(string(keys)) })
	}
	client, err := aggregatorapi.NewClient(s.ctx, cluster.Config, namespace, s.String("aggregator-address"))
	if err != nil {
		return err
	}
	return printReport(s, client, keySet, nodes[0])
}

func printReport(s *session, client *aggregatorapi.Client, keys jose.JSONWebKeySet, node string) (err error) {
	var result struct {
		Token   string               `json:"token"`
		Payload aggregatorapi.Report `json:"payload"`
	}
	ctx, cancel := context.WithTimeout(s.ctx, cmp.Or(s.Duration("request-timeout"), time.Hour))
	defer cancel()
	if result.Token, err = client.Report(ctx, node, s.String("nonce")); err != nil {
		if s.String("aggregator-address") == "" {
			return fmt.Errorf("%w\nif the API server cannot reach the aggregator's Service, pass --aggregator-address", err)
		}
		return err
	}
	token, err := jwt.ParseSigned(result.Token, []jose.SignatureAlgorithm{jose.ES256})
	if err == nil {
		err = token.Claims(keys, &result.Payload)
	}
	if err != nil {
		return fmt.Errorf("the report does not verify against the published keys: %w", err)
	}
	// A token that parses is base64url and dots, and must not be cut to a line's length.
	if s.wantsJSON() {
		err = s.print(result, nil)
	} else {
		_, err = fmt.Fprintln(s.App.Writer, result.Token)
	}
	if err == nil && !result.Payload.Trusted {
		return cmdline.No("the report says that %s is %s (%s)", node, result.Payload.Verdict, result.Payload.Reason)
	}
	return err
}
