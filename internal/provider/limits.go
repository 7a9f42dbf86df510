package provider

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	lookUpLimit  = 10 * time.Second
	largestIndex = 8 << 20
)

// Limits are a model's sizes, in tokens. Zero means unknown.
type Limits struct {
	ContextWindow int
	MaxOutput     int
}

// modelInfo holds the names that servers give to a model's limits.
type modelInfo struct {
	ID             string `json:"id"`
	MaxInputTokens int    `json:"max_input_tokens"` // Anthropic
	MaxTokens      int    `json:"max_tokens"`
	MaxModelLen    int    `json:"max_model_len"`  // vLLM
	ContextLength  int    `json:"context_length"` // OpenRouter
}

// Limits asks the server about the model, for at most ten seconds. What cannot
// be found out, for any reason, is zero. OpenAI publishes no limits.
func (m *Model) Limits(ctx context.Context) Limits {
	switch m.API {
	case Anthropic:
		info := m.lookUp[modelInfo](ctx, "v1/models/"+url.PathEscape(m.Name))
		return Limits{ContextWindow: max(info.MaxInputTokens, 0), MaxOutput: max(info.MaxTokens, 0)}
	case Chat, Responses:
		index := m.lookUp[struct {
			Data []modelInfo `json:"data"`
		}](ctx, "models")
		for _, info := range index.Data {
			if info.ID == m.Name {
				return Limits{ContextWindow: max(cmp.Or(info.MaxModelLen, info.ContextLength), 0)}
			}
		}
	}
	return Limits{}
}

func (m *Model) lookUp[T any](ctx context.Context, path string) (found T) {
	ctx, cancel := context.WithTimeout(ctx, lookUpLimit)
	defer cancel()
	response, err := m.send(ctx, http.MethodGet, path, request{})
	if err != nil {
		return found
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestIndex))
	if err != nil || response.StatusCode != http.StatusOK {
		return found
	}
	if decoded, err := decode[T](body); err == nil {
		found = decoded
	}
	return found
}
