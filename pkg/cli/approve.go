package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/enrollment"
	"plinth.dev/plinth/pkg/kube"
	"plinth.dev/plinth/pkg/text"
)

func init() {
	register(&cli.Command{
		Name: "approve", Usage: "Vouch that a TPM is a node's own", ArgsUsage: "[NODE...]", Category: adminCategory,
		Description: describe("Every policy accepts an approved TPM; the node must still pass its other terms.\n"+
			"With --key, only that TPM is approved, and the node need not exist yet.",
			"plinth approve worker-7", "plinth approve --all", "plinth approve worker-8 --key $EK_SHA256",
			"plinth approve worker-7 --replace    # after a motherboard swap"),
		Flags: []cli.Flag{
			switchFlag("all", "every enrolled TPM that is neither approved nor revoked"),
			&cli.StringFlag{Name: "key", Usage: "the SHA-256 `HASH` that the TPM's endorsement key must have"},
			switchFlag("replace", "revoke the node's earlier TPM, and keep the node's tags"),
			switchFlag("move", "take the TPM and its tags from the node that had it"),
			switchFlag("reinstate", "lift the TPM's revocation"),
			yesFlag(),
		},
		Action: online(approve),
	})
}

type approvals struct {
	Approved []*enrollment.Approval `json:"approved"`
	Failed   []failure              `json:"failed,omitempty"`
}

func approve(s *session, cluster *kube.Cluster) error {
	requests, err := approvalRequests(s)
	if err != nil {
		return err
	}
	ledger, err := enrollment.Open(s.ctx, cluster)
	if err != nil {
		return err
	}
	if s.Bool("all") {
		requests = ledger.Unapproved()
	}
	if err := confirmApprovals(s, ledger, requests); err != nil {
		return err
	}
	type outcome struct {
		approval *enrollment.Approval
		err      error
	}
	result := approvals{Approved: []*enrollment.Approval{}}
	var errs []error
	for i, o := range kube.Each(requests, func(r enrollment.Request) (o outcome) {
		o.approval, o.err = ledger.Approve(s.ctx, r)
		return o
	}) {
		if o.err != nil {
			result.Failed, errs = append(result.Failed, failure{requests[i].Node, o.err.Error()}), append(errs, o.err)
		} else {
			result.Approved = append(result.Approved, o.approval)
		}
	}
	if err := s.print(result, result.render); err != nil {
		return err
	}
	if slices.ContainsFunc(errs, func(err error) bool { return !isRefusal(err) }) {
		return summarise(result.Failed)
	} else if errs != nil {
		return cmdline.No("%v", summarise(result.Failed))
	}
	return nil
}

func approvalRequests(s *session) ([]enrollment.Request, error) {
	nodes, err := s.nodesOrAll()
	if err != nil {
		return nil, err
	}
	request := enrollment.Request{Replace: s.Bool("replace"), Move: s.Bool("move"), Reinstate: s.Bool("reinstate")}
	if s.IsSet("key") {
		if request.Key, err = enrollment.ParseKey(s.String("key")); err != nil {
			return nil, err
		}
	}
	if len(nodes) != 1 && request != (enrollment.Request{}) {
		return nil, errors.New("--key, --replace, --move and --reinstate are about one TPM: name exactly one node")
	}
	var requests []enrollment.Request
	for _, request.Node = range nodes {
		requests = append(requests, request)
	}
	return requests, nil
}

// confirmApprovals shows a person the keys that the command line does not name, and asks.
func confirmApprovals(s *session, ledger *enrollment.Ledger, requests []enrollment.Request) error {
	switch {
	case len(requests) == 0 || !s.interactive() || s.Bool("yes"):
		return nil
	case requests[0].Key == "" && (requests[0].Replace || requests[0].Move):
		return confirmNewKey(s, ledger, &requests[0])
	case !s.Bool("all"):
		return nil
	}
	// However long the list, a node that is left off it would be approved unseen.
	for _, request := range requests {
		s.note("%s  %s", request.Key, request.Node)
	}
	return s.confirm("This vouches for the TPMs of %s, listed above.", count(len(requests), "node"))
}

// confirmNewKey shows the key that a request would approve, and holds it to that one. No pin does so
// here: whoever has the node's credentials can show another TPM at any moment.
func confirmNewKey(s *session, ledger *enrollment.Ledger, request *enrollment.Request) error {
	approval, err := ledger.Preview(s.ctx, *request)
	if err != nil {
		return answer(err)
	}
	if request.Key = approval.Key; !approval.Changed {
		return nil
	}
	return s.confirm("This vouches for the TPM with key %s as that of %s. Compare the key with the machine's own.", approval.Key, approval.Node)
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[enrollment.Refusal](err)
	return refused
}

// answer makes a refusal end the program with "no".
func answer(err error) error {
	if isRefusal(err) {
		return cmdline.No("%v", err)
	}
	return err
}

func (r approvals) render(p *page) {
	if len(r.Approved)+len(r.Failed) == 0 {
		p.line("No TPM awaits approval.")
	}
	for _, a := range r.Approved[:min(len(r.Approved), maxRows)] {
		if a.Changed {
			p.say(good, "Approved the TPM of %s: key %s", a.Node, a.Key)
		} else {
			p.line("The TPM of %s was approved already: key %s", a.Node, a.Key)
		}
		p.indented(func() {
			if a.Retired != "" {
				p.line("Revoked its earlier TPM: key %s", a.Retired)
			}
			if len(a.MovedFrom) > 0 {
				p.line("Deleted the Enrollment of %s, which had this TPM.", text.List(a.MovedFrom))
			}
			if a.Reinstated {
				p.line("Lifted its revocation.")
			}
			if len(a.Tags) > 0 {
				p.line("Tags: %s", strings.Join(tagList(a.Tags), ", "))
			}
			if a.Ahead {
				p.line("The node has yet to prove that it holds this TPM.")
			}
		})
	}
	p.more(len(r.Approved) - maxRows)
}
