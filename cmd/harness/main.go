// Command harness runs a tree of coding agents on a project.
package main

import (
	"os"

	"github.com/harness/harness/internal/cli"
	"github.com/harness/harness/internal/client"
	"github.com/harness/harness/internal/sandbox"
)

func main() {
	sandbox.Main()
	client.Main()
	os.Exit(cli.Main(os.Args[1:]))
}
