package fuzz

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"

	"github.com/harness/harness/internal/history"
	"github.com/harness/harness/internal/jsonl/jsonltest"
	"github.com/harness/harness/internal/provider"
	"github.com/harness/harness/internal/script"
	"github.com/harness/harness/internal/tool"
)

// FuzzCommand checks that an fs command means the same once it is spelled out.
func FuzzCommand(data []byte) int {
	command, err := tool.ParseFS(string(data))
	if err != nil {
		return 0
	}
	again, err := tool.ParseFS(command.String())
	require(err == nil && reflect.DeepEqual(again, command), "%q is read as %#v, and %q as %#v (%v)", data, command, command.String(), again, err)
	return 1
}

// FuzzArguments checks that each tool reads arguments the same however they are spaced.
func FuzzArguments(data []byte) (parsed int) {
	spaced := jsontext.Value(bytes.Clone(data))
	if spaced.Indent() != nil {
		spaced = data
	}
	for _, name := range tool.Names() {
		args, err := tool.Parse(name, data)
		again, againErr := tool.Parse(name, spaced)
		require((err == nil) == (againErr == nil) && reflect.DeepEqual(args, again), "%s reads %q as %#v, and %q as %#v", name, data, args, spaced, again)
		if err == nil {
			parsed = 1
		}
	}
	return parsed
}

// FuzzStream reads data as each API's stream. The outcome does not depend on how
// the bytes arrive, and a reply can be stored and its calls answered.
func FuzzStream(data []byte) (replied int) {
	for _, api := range []provider.API{provider.Anthropic, provider.Responses, provider.Chat} {
		reply, failure := provider.ReadStream(api, bytes.NewReader(data), nil)
		slow, slowFailure := provider.ReadStream(api, jsonltest.Chunked(data, 1), nil)
		require(reflect.DeepEqual(reply, slow) && reflect.DeepEqual(failure, slowFailure), "%s reads %q otherwise a byte at a time", api, data)
		if failure != nil {
			continue
		}
		_, err := history.Encode(reply.Row)
		require(err == nil, "the %s reply in %q cannot be stored: %v", api, data, err)
		ids := map[string]bool{"": true}
		for _, call := range reply.Row.Calls {
			require(!ids[call.ID] && call.Arguments.Kind() == '{', "the %s reply in %q has the call %+v", api, data, call)
			ids[call.ID] = true
		}
		replied = 1
	}
	return replied
}

// FuzzScript checks that a script is written as it was read.
func FuzzScript(data []byte) int {
	s, err := script.Parse(data)
	if err != nil {
		return 0
	}
	first, err := json.Marshal(s, json.Deterministic(true))
	require(err == nil, "the script %q cannot be written: %v", data, err)
	s, err = script.Parse(first)
	second, _ := json.Marshal(s, json.Deterministic(true))
	require(err == nil && bytes.Equal(first, second), "%q is written as %q, and then as %q (%v)", data, first, second, err)
	return 1
}
