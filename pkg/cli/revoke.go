package cli

import (
	"errors"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/enrollment"
	"plinth.dev/plinth/pkg/kube"
)

func init() {
	register(&cli.Command{
		Name: "revoke", Usage: "Bar a TPM under any node's name", ArgsUsage: "[NODE]", Category: adminCategory,
		Description: describe("Makes a Revocation and writes nothing else. A node under enforcement that holds the TPM becomes\n"+
			"Untrusted. `plinth approve NODE --reinstate` undoes it.",
			`plinth revoke worker-7 --note "stolen from rack 12"`, "plinth revoke --key $EK_SHA256"),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "key", Usage: "the SHA-256 `HASH` of the TPM's endorsement key, in place of a node"},
			&cli.StringFlag{Name: "note", Usage: "why, as `TEXT` for the record"},
		},
		Action: online(func(s *session, cluster *kube.Cluster) error {
			revoked, err := revoke(s, cluster)
			if err != nil {
				return answer(err)
			}
			noteIfDown(s, cluster, "the revocation takes effect")
			return s.print(revoked, func(p *page) { renderRevoked(p, revoked) })
		}),
	})
}

func revoke(s *session, cluster *kube.Cluster) (*enrollment.Revoked, error) {
	nodes, err := s.nodes()
	switch {
	case err != nil:
		return nil, err
	case s.IsSet("key") == (len(nodes) > 0):
		return nil, errors.New("name a node or pass --key, but not both")
	case len(nodes) > 0:
		return enrollment.RevokeNode(s.ctx, cluster, nodes[0], s.String("note"))
	}
	key, err := enrollment.ParseKey(s.String("key"))
	if err != nil {
		return nil, err
	}
	return enrollment.RevokeKey(s.ctx, cluster, key, s.String("note"))
}

func renderRevoked(p *page, r *enrollment.Revoked) {
	whose := "a TPM that no Enrollment names"
	if r.Node != "" {
		whose = "the TPM of " + r.Node
	}
	if r.Changed {
		p.line("Revoked %s: key %s", whose, r.Key)
	} else {
		p.line("There is a Revocation already for %s: key %s", whose, r.Key)
	}
	if r.Other != "" {
		p.say(wary, "%s now shows another TPM. To bar that too: plinth revoke --key %s", r.Node, r.Other)
	}
}
