// Package oracle checks the model clients and the strict server against the
// official Anthropic and OpenAI SDKs.
//
// It is a module of its own, so that the SDKs are not dependencies of harness.
// It holds only tests: run "go test ./..." in this folder.
package oracle
