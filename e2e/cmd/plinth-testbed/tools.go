package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/e2e/tools"
)

func toolsCommand() *cli.Command {
	return &cli.Command{
		Name: "tools", ArgsUsage: "[NAME...]", Usage: "install the testbed's tools, or the named ones, and print their paths",
		Flags: []cli.Flag{&cli.StringFlag{Name: "link", Usage: "link them into `FOLDER` instead of printing"}},
		Action: func(c *cli.Context) error {
			wanted := tools.Testbed
			if c.Args().Present() {
				wanted = nil
			}
			for _, name := range c.Args().Slice() {
				i := slices.IndexFunc(tools.All, func(tool tools.Tool) bool { return tool.Name == name })
				if i < 0 {
					return fmt.Errorf("there is no tool %q: the choices are %s", name, tools.All)
				}
				wanted = append(wanted, tools.All[i])
			}
			if c.IsSet("link") {
				return tools.Link(c.Context, c.String("link"), wanted...)
			}
			for _, tool := range wanted {
				path, err := tool.Path(c.Context)
				if err != nil {
					return err
				}
				fmt.Fprintln(c.App.Writer, path)
			}
			return nil
		},
	}
}
