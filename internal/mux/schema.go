package mux

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/harness/harness/internal/jsonl/shape"
)

// grammar holds the scalar schemas that mux's rows are made of.
type grammar struct {
	any, str, words, boolean, number, json *shape.Schema
	date, runID, workflowName              *shape.Schema
}

// rowSchema accepts the rows that mux itself reads. Like mux, it judges all of
// each part, and of the metadata only that it is an object.
func rowSchema() *shape.Schema {
	g := grammar{
		any: shape.Any(), str: shape.Of(shape.String), boolean: shape.Of(shape.Bool),
		number: shape.Finite(), json: shape.FiniteJSON(),
		words:        shape.Of(shape.String).Where("some text", func(v shape.Value) bool { return v.Text.Len > 0 }),
		date:         shape.Matching("a date and time", isDate),
		runID:        pattern(`^wfr_[A-Za-z0-9_-]+$`, 128),
		workflowName: pattern(`^[a-z0-9]+(-[a-z0-9]+)*$`, 64),
	}
	role := shape.OneOf("user", "assistant", "system")
	role.Unwrap = true
	metadata := shape.ObjectOf(may("compactionReplacementNonce", &shape.Schema{Digest: true}))
	for _, name := range []string{"historySequence", "compactionBoundary", "compacted", "idleCompacted", "compactionEpoch", "contextBoundaryKind"} {
		metadata.Fields = append(metadata.Fields, may(name, g.any))
	}
	return shape.ObjectOf(
		need("id", shape.Identifier()), need("role", role),
		need("parts", shape.ArrayOf(g.part())), may("metadata", metadata))
}

func need(name string, s *shape.Schema) shape.Field { return shape.Need(name, s) }
func may(name string, s *shape.Schema) shape.Field  { return shape.May(name, s) }

func pattern(expr string, longest int) *shape.Schema {
	re := regexp.MustCompile(expr)
	return shape.Matching(fmt.Sprintf("at most %d characters that match %s", longest, expr), func(s string) bool {
		return len(s) <= longest && re.MatchString(s)
	})
}

func wordsUpTo(longest int64) *shape.Schema {
	return shape.Of(shape.String).Where(fmt.Sprintf("1 to %d characters", longest), func(v shape.Value) bool {
		return 1 <= v.Text.Units && v.Text.Units <= longest
	})
}

func isDate(s string) bool {
	_, err := time.Parse(time.RFC3339, s)
	return err == nil
}

func (g grammar) part() *shape.Schema {
	timestamp, failed := may("timestamp", g.number), may("failed", g.boolean)
	workflow := may("workflowRun", shape.ObjectOf(need("runId", g.runID), may("run", g.run()), need("timestamp", g.number)))
	call := []shape.Field{need("toolCallId", g.str), need("toolName", g.str), timestamp, workflow}
	nested := shape.ObjectOf(slices.Concat(call, []shape.Field{
		need("state", shape.OneOf("input-available", "output-available", "output-redacted")), failed,
	})...)
	tool := shape.Union("state",
		shape.When("input-available"),
		shape.When("output-available", need("output", g.any)),
		shape.When("output-redacted", failed))
	tool.Fields = slices.Concat(tool.Fields, call, []shape.Field{
		need("input", g.any), may("executionStartedAt", g.number), may("nestedCalls", shape.ArrayOf(nested)),
	})
	return shape.Union("type",
		shape.When("text", need("text", g.str), timestamp),
		shape.When("reasoning", need("text", g.str), timestamp),
		shape.When("file", need("url", g.str), need("mediaType", g.str), may("filename", g.str)),
		shape.Case{Name: "dynamic-tool", Schema: tool})
}

func runStatus() *shape.Schema {
	return shape.OneOf("pending", "running", "backgrounded", "interrupted", "completed", "failed")
}

// run is the record of a workflow run, which a tool part may carry.
func (g grammar) run() *shape.Schema {
	parent := shape.Strict(need("runId", g.runID), need("stepId", g.words), need("inputHash", g.words), need("depth", shape.Integer(0)))
	result := shape.ObjectOf(need("reportMarkdown", g.str), may("structuredOutput", g.json))
	events := shape.ArrayOf(g.event(result))
	events.Ascending = "sequence"
	return shape.ObjectOf(
		need("id", g.runID), need("workspaceId", g.words), need("workflow", g.script()),
		need("source", g.words), need("sourceHash", g.words), need("args", g.json),
		may("agentOutputSchemaRequired", g.boolean), may("agentTypeAliasAllowed", g.boolean),
		may("parentWorkflow", parent), may("attentionPolicy", g.str), need("status", runStatus()),
		need("createdAt", g.date), need("updatedAt", g.date),
		need("events", events), need("steps", shape.ArrayOf(g.step(result))))
}

func (g grammar) script() *shape.Schema {
	phases := shape.ArrayOf(shape.Strict(
		need("name", wordsUpTo(120)), may("label", wordsUpTo(120)), may("description", wordsUpTo(500)), may("parallel", g.boolean)))
	phases.Min, phases.Max = 1, 64
	manifest := shape.Strict(need("provenance", shape.OneOf("declared", "inferred")), need("phases", phases))
	return shape.ObjectOf(
		need("name", g.workflowName), need("description", wordsUpTo(1024)),
		need("scope", shape.OneOf("project", "global", "built-in", "scratch")),
		may("sourcePath", g.words), may("requestedScriptPath", g.words), may("canonicalScriptPath", g.words),
		may("sourceKind", shape.OneOf("skill", "workspace-file", "inline", "plugin")), may("sourceHash", g.words),
		need("executable", g.boolean), may("blockedReason", g.words), may("phaseManifest", manifest.OrNull()),
	).Where("a blockedReason, as it is not executable", func(v shape.Value) bool {
		return v.Get("executable").True || v.Get("blockedReason").Kind != shape.Absent
	})
}

func (g grammar) event(result *shape.Schema) *shape.Schema {
	status := func(names ...string) shape.Field { return need("status", shape.OneOf(names...)) }
	step, task, name := need("stepId", g.words), need("taskId", g.words), need("name", g.words)
	details, title := may("details", g.json), may("title", g.words)
	s := shape.Union("type",
		shape.When("status", need("status", runStatus())),
		shape.When("phase", name, details),
		shape.When("log", need("message", g.words), may("data", g.json)),
		shape.When("agent-step", step, need("inputHash", g.words), status("reserving", "reserved", "failed"), title, details),
		shape.When("task", step, task, need("status", g.words), title),
		shape.When("timeout", step, task, need("phase", shape.OneOf("soft", "finalization_prompt_sent", "recovered", "hard")), details),
		shape.When("workflow", step, need("runId", g.runID), need("name", g.workflowName), details,
			status("started", "running", "backgrounded", "completed", "failed", "interrupted")),
		shape.When("patch", step, need("sourceTaskId", g.words), status("started", "applied", "conflict", "failed"), details),
		shape.When("action", step, name, status("started", "completed", "failed", "cached", "reconciled"), details,
			need("effect", shape.OneOf("read", "workspace", "external")), may("sourcePath", g.words), may("sourceHash", g.words)),
		shape.When("validation", step, need("success", g.boolean), may("message", g.words)),
		shape.When("result", need("result", result)),
		shape.When("error", need("message", g.words)))
	s.Fields = append(s.Fields, need("sequence", shape.Integer(1)), need("at", g.date))
	return s
}

func (g grammar) step(result *shape.Schema) *shape.Schema {
	output := shape.ObjectOf(slices.Concat(result.Fields, []shape.Field{
		may("title", new(*g.words).OrNull()), may("planFilePath", g.words), may("taskId", g.words),
	})...)
	timeout := shape.Strict(
		may("executionStartedAt", g.date), may("softDeadlineAt", g.date), may("hardDeadlineAt", g.date),
		may("softTimedOutAt", g.date), may("hardTimedOutAt", g.date),
		may("finalizationToken", g.words), may("finalizationPromptSentAt", g.date))
	return shape.ObjectOf(
		need("stepId", g.words), need("inputHash", g.words),
		need("status", shape.OneOf("started", "completed", "failed", "interrupted")), may("taskId", g.words),
		need("startedAt", g.date), may("completedAt", g.date),
		may("result", output), may("timeout", timeout), may("error", g.words))
}
