// Command plinth inspects and administers a cluster's node trust. Under the name kubectl-plinth it is
// a kubectl plugin.
package main

import (
	"os"

	"plinth.dev/plinth/pkg/cli"
	"plinth.dev/plinth/pkg/cmdline"
)

func main() {
	os.Args = cli.Args(os.Args)
	cmdline.Main(cli.New(os.Args[0]))
}
