package main

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"k8s.io/apimachinery/pkg/labels"

	"plinth.dev/plinth/e2e/machine"
	"plinth.dev/plinth/e2e/testbed"
	"plinth.dev/plinth/pkg/sampleboot"
)

func init() { verbs = append(verbs, rebootVerb, extendVerb, measureVerb, nodeVerb) }

func bootFlag() cli.Flag {
	return &cli.StringFlag{Name: "boot", Value: string(sampleboot.Good), Usage: fmt.Sprintf("the `BOOT` to replay, one of %s", sampleboot.All)}
}

func rebootVerb(s *session) *cli.Command {
	return &cli.Command{
		Name: "reboot", ArgsUsage: "NODE", Flags: []cli.Flag{bootFlag()},
		Usage: "reset a node's TPM, replay a boot into it, and restart its kubelet and its agent",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error {
			return node.Reboot(c.Context, sampleboot.Boot(c.String("boot")))
		}),
	}
}

func extendVerb(s *session) *cli.Command {
	return &cli.Command{
		Name: "extend", ArgsUsage: "NODE PCR", Usage: "extend a PCR under the running agent, with no entry in any log",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error {
			pcr, err := strconv.Atoi(c.Args().Get(1))
			if err != nil {
				return fmt.Errorf("%q is not the number of a PCR", c.Args().Get(1))
			}
			return node.Machine.Extend(pcr, sha256.Sum256([]byte(rand.Text())))
		}),
	}
}

func measureVerb(s *session) *cli.Command {
	return &cli.Command{
		Name: "measure", ArgsUsage: "NODE PATH", Usage: "have a node's IMA measure a file, and print its line for an allow list",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "content", Usage: "a local `FILE` with the content", DefaultText: "PATH itself, as text"},
			&cli.StringFlag{Name: "digest", Usage: "the content's SHA-256, in `HEX`"},
		},
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) (err error) {
			path := c.Args().Get(1)
			digest := sha256.Sum256([]byte(path))
			switch {
			case c.IsSet("content") && c.IsSet("digest"):
				err = errors.New("give --content or --digest, not both")
			case c.IsSet("content"):
				digest, err = hashFile(s.path(c.String("content")))
			case c.IsSet("digest"):
				digest, err = parseDigest(c.String("digest"))
			}
			if err == nil {
				err = node.Machine.Measure(path, digest)
			}
			if err == nil {
				fmt.Fprintf(c.App.Writer, "%x  %s\n", digest, path)
			}
			return err
		}),
	}
}

func hashFile(path string) (digest [sha256.Size]byte, err error) {
	// The server reads it, and has none of the caller's pipes.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return digest, fmt.Errorf("%s is not a regular file: save the content in one, or give --digest", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return digest, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return [sha256.Size]byte(hash.Sum(nil)), err
}

func parseDigest(text string) (digest [sha256.Size]byte, err error) {
	raw, err := hex.DecodeString(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(text), "sha256:"), "0x"))
	if err != nil || len(raw) != sha256.Size {
		return digest, fmt.Errorf("%q is not a SHA-256: expected 64 hex digits", text)
	}
	return [sha256.Size]byte(raw), nil
}

func tpmFlag() cli.Flag {
	return &cli.StringFlag{Name: "tpm", Value: "certified", Usage: "the `KIND` of TPM: certified, foreign (by an unknown CA), uncertified or none"}
}

func nodeVerb(s *session) *cli.Command {
	return &cli.Command{Name: "node", Usage: "add, power off, alter or remove a node", Subcommands: []*cli.Command{{
		Name: "add", ArgsUsage: "NODE", Usage: "boot a new machine and join it to the cluster",
		Flags: []cli.Flag{
			bootFlag(), tpmFlag(),
			&cli.StringSliceFlag{Name: "label", Usage: "a `KEY=VALUE` that its kubelet registers"},
			&cli.BoolFlag{Name: "unapproved", Usage: "make no Enrollment for it"},
		},
		Action: func(c *cli.Context) (err error) {
			spec := testbed.NodeSpec{Name: c.Args().First(), Boot: sampleboot.Boot(c.String("boot")), Unapproved: c.Bool("unapproved")}
			if spec.TPM, err = machine.ParseChip(c.String("tpm")); err != nil {
				return err
			}
			if spec.Labels, err = labels.ConvertSelectorToLabelsMap(strings.Join(c.StringSlice("label"), ",")); err != nil {
				return fmt.Errorf("--label: %w", err)
			}
			_, err = s.bed.AddNode(c.Context, spec)
			return err
		},
	}, {
		Name: "power-off", ArgsUsage: "NODE", Usage: "silence a node until its next reboot",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error { return node.PowerOff(c.Context) }),
	}, {
		Name: "swap-tpm", ArgsUsage: "NODE", Usage: "fit another TPM and boot", Flags: []cli.Flag{tpmFlag()},
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error {
			chip, err := machine.ParseChip(c.String("tpm"))
			if err != nil {
				return err
			}
			return node.SwapTPM(c.Context, chip)
		}),
	}, {
		Name: "reregister", ArgsUsage: "NODE", Usage: "delete the Node, and have its kubelet register it again",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error {
			if err := node.Deregister(c.Context); err != nil {
				return err
			}
			return node.Register(c.Context)
		}),
	}, {
		Name: "remove", ArgsUsage: "NODE", Usage: "delete the Node and scrap its machine",
		Action: s.onNode(func(c *cli.Context, node *testbed.Node) error { return node.Remove(c.Context) }),
	}}}
}
