package permission

import (
	"go/build"
	"testing"
)

func BenchmarkMatch(b *testing.B) {
	policy := newPolicy(Deny, "Read(./.env)", "Read(**/*.pem)", "Read(secrets/**)", "Bash(git push *)", "Bash(rm -rf *)")
	for b.Loop() {
		matchCommand(policy, "cd src && go test ./... 2>&1 | tail -n 20; grep -n x a.go")
	}
}

// BenchmarkListDeniedPaths expands three rules over the Go distribution.
func BenchmarkListDeniedPaths(b *testing.B) {
	policy := NewPolicy([]Rule{{Decision: Deny, Text: "Read(./.env)"}, {Decision: Deny, Text: "Read(**/*.pem)"}, {Decision: Deny, Text: "Read(secrets/**)"}}, build.Default.GOROOT, homeDirectory)
	for b.Loop() {
		policy.ListDeniedPaths(Workspace{})
	}
}
