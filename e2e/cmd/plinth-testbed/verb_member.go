package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"plinth.dev/plinth/e2e/controlplane"
	"plinth.dev/plinth/e2e/testbed"
)

func init() { verbs = append(verbs, memberVerb) }

func memberVerb(s *session) *cli.Command {
	return &cli.Command{Name: "member", Usage: "add a member cluster", Subcommands: []*cli.Command{{
		Name: "add", ArgsUsage: "NAME", Usage: "start a further cluster with Plinth and the node NAME-node-1, and join it",
		Action: s.addMember,
	}}}
}

func (s *session) memberKubeconfig(name string) string {
	return filepath.Join(s.bed.Dir, name+".kubeconfig")
}

func (s *session) addMember(c *cli.Context) error {
	name := c.Args().First()
	node, dir := name+"-node-1", filepath.Join(s.bed.Dir, "members", name)
	if problems := validation.IsDNS1123Label(node); len(problems) > 0 {
		return fmt.Errorf("%q cannot name a member: %s", name, problems[0])
	}
	if slices.ContainsFunc(s.others, func(other *testbed.Testbed) bool { return other.Dir == dir }) {
		return fmt.Errorf("there is a member %s already", name)
	}
	member, err := testbed.Start(c.Context, testbed.Options{Dir: dir, Nodes: []testbed.NodeSpec{{Name: node}}})
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	s.adopt(member)
	if err := controlplane.WriteKubeconfig(s.memberKubeconfig(name), member.Config); err != nil {
		return err
	}
	if err := s.bed.Join(c.Context, name, member, testbed.EveryRight...); err != nil {
		return err
	}
	if err := s.bed.AwaitAttested(c.Context, name); err != nil {
		return err
	}
	fmt.Fprintf(c.App.Writer, "%s has joined, and %s is Trusted. Its kubeconfig is %s\n", name, node, s.memberKubeconfig(name))
	return nil
}
