// Command checker checks the promises of harness, on its production code.
package main

import (
	"os"

	"github.com/harness/harness/internal/check/command"
	"github.com/harness/harness/internal/sandbox"
)

func main() {
	sandbox.Main()
	os.Exit(command.Main(os.Args[1:], os.Stdout, os.Stderr))
}
