package cli

import "github.com/urfave/cli/v2"

func init() {
	register(&cli.Command{Name: "explain", Usage: "Say why something is as it is, and what to do", Category: lookCategory})
}
