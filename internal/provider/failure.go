package provider

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/harness/harness/internal/history"
)

// Class says what could help after a failed attempt.
type Class string

// The classes of failure.
const (
	Transient Class = "transient" // the same request may work later
	Overflow  Class = "overflow"  // the context is too large
	Quota     Class = "quota"     // the account must be paid or its limit raised
	Refused   Class = "refused"   // an Omit row for Failure.Content may help
	Permanent Class = "permanent" // nothing but other settings will help
	Cancelled Class = "cancelled" // the caller's context ended
)

// Failure is an attempt that gave no reply.
type Failure struct {
	Class Class
	// Message names the cause. From [Ask] it is one short line with no credential.
	Message string
	// Content is set for Refused, and only while the conversation still sends
	// such content, so omitting it cannot loop.
	Content history.Content
	// RetryAfter is the wait that the server asked for, or zero.
	RetryAfter time.Duration
	// Usage is what the server had reported before the failure.
	Usage Usage
}

func (f *Failure) Error() string { return f.Message }

func failure(class Class, format string, args ...any) *Failure {
	return &Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}

const (
	longestMessage = 600
	longestWait    = 24 * time.Hour
)

// oneLine makes a server's words safe to print.
func oneLine(text string) string {
	fields := strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	return abridge(strings.Join(fields, " "), longestMessage)
}

// errorBody covers the error shapes of all three APIs and of servers that
// imitate them: the fields are at the top or under "error", which may also be
// a bare string, and a code may be a name or an HTTP status.
type errorBody struct {
	Error   jsontext.Value `json:"error"`
	Type    jsontext.Value `json:"type"`
	Code    jsontext.Value `json:"code"`
	Message jsontext.Value `json:"message"`
	Details jsontext.Value `json:"details"`
}

// apiError is what a server said was wrong.
type apiError struct {
	status  int      // zero if it came after a 200
	codes   []string // the most exact first
	message string
}

func parseError(status int, data []byte) apiError {
	body, _ := decode[errorBody](data) // any other body is quoted whole
	said := unquote(body.Error)
	if body.Error.Kind() == '{' {
		body, _ = decode[errorBody](body.Error)
	}
	details, _ := decode[struct {
		Code string `json:"error_code"`
	}](body.Details)
	if code, err := strconv.Atoi(strings.Trim(string(body.Code), `"`)); err == nil && status == 0 && code >= 400 && code < 600 {
		status = code
	}
	codes := []string{details.Code, unquote(body.Code), unquote(body.Type)}
	return apiError{
		status:  status,
		codes:   slices.DeleteFunc(codes, func(code string) bool { return code == "" || code == "error" }),
		message: cmp.Or(unquote(body.Message), said, string(data)),
	}
}

func (e apiError) is(codes ...string) bool {
	return slices.ContainsFunc(e.codes, func(code string) bool { return slices.Contains(codes, code) })
}

func (e apiError) says(phrases ...string) bool {
	message := strings.ToLower(e.message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

func (e apiError) String() string {
	var label []string
	if e.status != 0 {
		label = append(label, "HTTP "+strconv.Itoa(e.status))
	}
	if len(e.codes) > 0 {
		label = append(label, e.codes[0])
	}
	return cmp.Or(strings.Join(label, " "), "error") + ": " + cmp.Or(strings.TrimSpace(e.message), http.StatusText(e.status), "no reason given")
}

func classify(status int, body []byte) *Failure {
	e := parseError(status, body)
	f := &Failure{Class: e.class(), Message: e.String(), RetryAfter: e.wait()}
	if f.Class == Permanent {
		if f.Content = e.refusedContent(); f.Content != "" {
			f.Class = Refused
		}
	}
	return f
}

func (e apiError) class() Class {
	switch {
	case e.status == http.StatusPaymentRequired, e.says("credit balance is too low", "specified api usage limits"),
		e.is("insufficient_quota", "credit_balance_exhausted", "billing_error", "enforced_spend_limit_reached",
			"organization_spend_limit_exceeded", "project_spend_limit_exceeded"):
		return Quota
	case e.status == http.StatusTooManyRequests, e.is("rate_limit_error", "rate_limit_exceeded"):
		return Transient // whatever it says of tokens, it means tokens a minute
	case e.status == http.StatusRequestEntityTooLarge, e.is("context_length_exceeded", "request_too_large", "exceed_context_size_error"),
		e.says("prompt is too long", "maximum context length", "exceeds the context window", "exceed context limit",
			"exceeds the available context size", "maximum prompt length", "exceeds the maximum number of tokens"):
		return Overflow
	case e.status == http.StatusRequestTimeout, e.status == http.StatusConflict, e.status >= 500,
		e.status == 0 && e.is("server_error", "api_error", "overloaded_error", "timeout_error"):
		return Transient
	case e.status != 0, e.refusedContent() != "",
		e.is("invalid_request_error", "authentication_error", "permission_error", "not_found_error",
			"invalid_prompt", "invalid_api_key", "model_not_found"):
		return Permanent
	}
	return Transient // an unknown error from a server that had accepted the request
}

func (e apiError) refusedContent() history.Content {
	switch {
	case e.status != 0 && e.status != http.StatusBadRequest && e.status != http.StatusNotFound && e.status != http.StatusUnprocessableEntity:
		return ""
	case e.is("invalid_encrypted_content"),
		e.says("bound to a different conversation", "`thinking`", "thinking block", "redacted_thinking",
			"encrypted content", "'reasoning' item", "type 'reasoning'", "reasoning_content", "item with id 'rs_"):
		return history.Reasoning
	case e.says("image"), slices.ContainsFunc(e.codes, func(code string) bool { return strings.Contains(code, "image") }):
		return history.Images
	}
	return ""
}

// wait reads a delay that is given only in words: "Please try again in 1.5s".
func (e apiError) wait() time.Duration {
	_, rest, _ := strings.Cut(strings.ToLower(e.message), "try again in ")
	amount, unit, _ := strings.Cut(rest, " ")
	if strings.HasPrefix(unit, "second") {
		amount += "s"
	}
	wait, _ := time.ParseDuration(strings.TrimRight(amount, ".,)")) // zero if there is none
	return min(max(wait, 0), longestWait)
}

// rejection classifies a response whose status is not 200.
func rejection(status int, header http.Header, body []byte) *Failure {
	if status >= 300 && status < 400 {
		return failure(Permanent, "HTTP %d: the server redirects to %q, which is not followed so that the key stays private; correct the base URL",
			status, header.Get("Location"))
	}
	f := classify(status, body)
	f.RetryAfter = cmp.Or(retryAfter(header), f.RetryAfter)
	switch should := header.Get("X-Should-Retry"); {
	case should == "true" && f.Class == Permanent:
		f.Class = Transient
	case should == "false" && f.Class == Transient:
		f.Class = Permanent
	}
	return f
}

func retryAfter(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	seconds, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64)
	seconds /= 1000
	if err != nil {
		seconds, err = strconv.ParseFloat(after, 64)
	}
	if err != nil {
		if date, err := http.ParseTime(after); err == nil {
			seconds = time.Until(date).Seconds()
		}
	}
	if seconds > 0 { // and so not NaN
		return time.Duration(min(seconds, longestWait.Seconds()) * float64(time.Second))
	}
	return 0
}
