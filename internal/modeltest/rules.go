package modeltest

import (
	"cmp"
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/harness/harness/internal/history"
)

// Rule names something that a request must get right.
type Rule string

// The rules that a strict server enforces.
const (
	RuleRoute     Rule = "route"
	RuleKey       Rule = "key"
	RuleVersion   Rule = "version"
	RuleModel     Rule = "model"
	RuleForm      Rule = "form" // JSON, field names, types and roles
	RuleTools     Rule = "tools"
	RuleEmpty     Rule = "empty"
	RuleID        Rule = "id"
	RuleArguments Rule = "arguments"
	RulePairing   Rule = "pairing"
	RuleReasoning Rule = "reasoning"
	RuleImage     Rule = "image"
	RuleOverflow  Rule = "overflow"
	RuleSize      Rule = "size"
)

// Rejection is a request that broke a rule.
type Rejection struct {
	API     API
	Agent   string
	Rule    Rule
	Message string // as it was sent to the client
	Body    []byte
}

func (r Rejection) Error() string {
	return fmt.Sprintf("%s request of agent %q broke the %s rule: %s", r.API, r.Agent, r.Rule, r.Message)
}

func broke(rule Rule, format string, args ...any) *Rejection {
	return &Rejection{Rule: rule, Message: fmt.Sprintf(format, args...)}
}

func (r Rejection) fault(api API) Fault {
	f := Fault{Status: http.StatusBadRequest, Message: r.Message}
	var code string // OpenAI's; Anthropic's follows from the status
	switch r.Rule {
	case RuleRoute:
		f.Status = http.StatusNotFound
	case RuleKey:
		f.Status, code = http.StatusUnauthorized, "invalid_api_key"
	case RuleModel:
		f.Status, code = http.StatusNotFound, "model_not_found"
	case RuleSize:
		f.Status = http.StatusRequestEntityTooLarge
	case RuleOverflow:
		code = "context_length_exceeded"
	}
	if api != Anthropic {
		f.Code = code
	}
	return f
}

func (s *Server) check(r *Request, header http.Header) *Rejection {
	if rejection := s.checkKey(r.API, header); rejection != nil {
		return rejection
	}
	if !strings.HasPrefix(header.Get("Content-Type"), "application/json") {
		return broke(RuleForm, "Unsupported content type: %q", header.Get("Content-Type"))
	}
	if r.Decode() != nil {
		return r.problem
	}
	return cmp.Or(s.checkModel(r.API, r.Model), r.checkPairing(), s.checkWindow(r), r.checkReasoning())
}

func (s *Server) checkKey(api API, header http.Header) *Rejection {
	key := strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	authorized := header.Get("Authorization") == "Bearer "+s.config.Key
	switch version := header.Get("Anthropic-Version"); {
	case s.config.Lenient:
	case api != Anthropic && !authorized:
		return broke(RuleKey, "Incorrect API key provided: %s.", key)
	case api != Anthropic:
	case !authorized && header.Get("X-Api-Key") != s.config.Key:
		return broke(RuleKey, "invalid x-api-key")
	case version != "2023-06-01" && version != "2026-10-21":
		return broke(RuleVersion, "anthropic-version: %q is not a valid version", version)
	}
	return nil
}

func (s *Server) checkModel(api API, name string) *Rejection {
	switch {
	case s.config.Lenient || slices.Contains(s.config.Models, name):
		return nil
	case api == Anthropic:
		return broke(RuleModel, "model: %s", name)
	}
	return broke(RuleModel, "The model `%s` does not exist or you do not have access to it.", name)
}

func (s *Server) checkWindow(r *Request) *Rejection {
	tokens, window := r.whole().tokens, s.config.Window
	switch {
	case tokens <= window:
		return nil
	case r.API == Anthropic:
		return broke(RuleOverflow, "prompt is too long: %d tokens > %d maximum", tokens, window)
	case r.API == Responses:
		return broke(RuleOverflow, "Your input exceeds the context window of this model.")
	}
	return broke(RuleOverflow, "This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
}

// checkPairing requires one result for each call, before anything else is said.
func (r *Request) checkPairing() *Rejection {
	var open []block
	seen := map[string]bool{}
	for i, b := range r.blocks {
		if b.kind == toolResult {
			at := slices.IndexFunc(open, func(call block) bool { return call.id == b.id })
			if at < 0 || r.API == Anthropic && open[at].message != b.message-1 {
				return broke(RulePairing, "message %d: the result for %s answers no open call of the previous message", b.message, b.id)
			}
			open = slices.Delete(open, at, at+1)
			continue
		}
		sameReply := i > 0 && b.byModel() && r.blocks[i-1].byModel() && (r.API == Responses || r.blocks[i-1].message == b.message)
		if len(open) > 0 && !sameReply {
			break
		}
		if b.kind == toolCall {
			if seen[b.id] {
				return broke(RuleID, "message %d: the call id %s is not unique", b.message, b.id)
			}
			open, seen[b.id] = append(open, b), true
		}
	}
	if len(open) > 0 {
		return broke(RulePairing, "message %d: the call %s has no result immediately after it", open[0].message, open[0].id)
	}
	return nil
}

func (r *Request) checkReasoning() *Rejection {
	switch r.API {
	case Anthropic:
		return r.checkThinking()
	case Responses:
		return r.checkReasoningItems()
	}
	return nil
}

func (r *Request) addCall(message int, id, name string, arguments jsontext.Value, item string) {
	longest := 64
	if r.API == Chat {
		longest = 40
	}
	r.require(wellFormed(id, longest), RuleID, "message %d: the call id %q does not match ^[a-zA-Z0-9_-]{1,%d}$", message, id, longest)
	r.require(wellFormed(name, 64), RuleTools, "message %d: the tool name %q does not match ^[a-zA-Z0-9_-]{1,64}$", message, name)
	r.require(arguments.IsValid() && arguments.Kind() == '{', RuleArguments, "message %d: the arguments of %s are not a JSON object", message, id)
	r.blocks = append(r.blocks, block{kind: toolCall, message: message, id: id, name: name, arguments: arguments, item: item})
}

func (r *Request) addText(message int, role, text, item string) {
	r.require(strings.TrimSpace(text) != "", RuleEmpty, "message %d: text content blocks must contain non-whitespace text", message)
	kind := userText
	if role == "assistant" {
		kind = modelText
	}
	r.blocks = append(r.blocks, block{kind: kind, message: message, text: text, item: item})
}

func (r *Request) addImage(message int, role string, image history.Image) {
	r.require(role == "user", RuleForm, "message %d: only the user can send this type of content", message)
	r.blocks = append(r.blocks, block{kind: userImage, message: message, images: []history.Image{image}})
}

// addOutput is for the APIs on which a failed call is told by its first word.
func (r *Request) addOutput(message int, id, text string, images []history.Image) {
	r.require(text != "" || len(images) > 0, RuleEmpty, "message %d: the result is empty", message)
	text, failed := strings.CutPrefix(text, "[error] ")
	r.blocks = append(r.blocks, block{kind: toolResult, message: message, id: id, text: text, failed: failed, images: images})
}

// image checks that data begins as its media type says.
func (r *Request) image(mediaType, encoded string) history.Image {
	data, err := base64.StdEncoding.DecodeString(encoded)
	supported := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
	r.require(err == nil && supported && http.DetectContentType(data) == mediaType, RuleImage, "Could not process image")
	return history.Image{MediaType: mediaType, Data: data}
}

func (r *Request) imageAt(url string) history.Image {
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	return r.image(mediaType, encoded)
}
