package oracle

import (
	"context"
	"errors"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/harness/harness/internal/modeltest"
	"github.com/harness/harness/internal/provider"
)

// The services are made directly: unlike NewClient, that reads no environment.

func errorOf(err error) (status int, code string) {
	if e, ok := errors.AsType[*anthropic.Error](err); ok {
		return e.StatusCode, string(e.Type())
	}
	if e, ok := errors.AsType[*openai.Error](err); ok {
		return e.StatusCode, e.Code
	}
	return 0, ""
}

func finishOf(reason string) provider.Finish {
	return map[string]provider.Finish{
		"end_turn": provider.Done, "tool_use": provider.Done, "max_tokens": provider.OutputLimit, "refusal": provider.Refusal,
		"completed": provider.Done, "max_output_tokens": provider.OutputLimit, "content_filter": provider.Refusal,
		"stop": provider.Done, "tool_calls": provider.Done, "length": provider.OutputLimit,
	}[reason]
}

type anthropicClient struct {
	service anthropic.MessageService
	params  anthropic.MessageNewParams
}

func newAnthropic(baseURL string) client {
	mark := anthropic.NewCacheControlEphemeralParam()
	return &anthropicClient{
		anthropic.NewMessageService(anthropicoption.WithBaseURL(baseURL), anthropicoption.WithAPIKey(modeltest.DefaultKey), anthropicoption.WithMaxRetries(0)),
		anthropic.MessageNewParams{
			Model: modeltest.DefaultModel, MaxTokens: maxOutput, CacheControl: mark,
			System: []anthropic.TextBlockParam{{Text: system, CacheControl: mark}},
			Tools: []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
				Name: toolName, Description: anthropic.String(toolPurpose), CacheControl: mark,
				InputSchema: anthropic.ToolInputSchemaParam{Properties: properties()},
			}}},
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(task), anthropic.NewImageBlockBase64("image/png", pngBase64()))},
		},
	}
}

func (c *anthropicClient) ask(ctx context.Context, summary bool) (content, error) {
	if summary {
		last := c.params.Messages[len(c.params.Messages)-1].OfUser
		last.Content = append(last.Content, anthropic.NewTextBlock(instruction))
		c.params.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	}
	stream := c.service.NewStreaming(ctx, c.params)
	defer stream.Close()
	var message anthropic.Message
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			return content{}, err
		}
	}
	u := message.Usage
	got := content{Finish: finishOf(string(message.StopReason)), Usage: provider.Usage{
		Input: u.InputTokens, CacheRead: u.CacheReadInputTokens, CacheWrite: u.CacheCreationInputTokens, Output: u.OutputTokens,
	}}
	var results []anthropic.ContentBlockParamUnion
	for _, block := range message.Content {
		if got.Text += block.Text; block.Type != "tool_use" {
			continue
		}
		got.Calls = append(got.Calls, modeltest.Call{ID: block.ID, Tool: block.Name, Arguments: string(block.Input)})
		results = append(results, anthropic.ContentBlockParamUnion{OfToolResult: &anthropic.ToolResultBlockParam{
			ToolUseID: block.ID,
			Content: []anthropic.ToolResultBlockParamContentUnion{
				{OfText: &anthropic.TextBlockParam{Text: output}},
				{OfImage: anthropic.NewImageBlockBase64("image/png", pngBase64()).OfImage},
			},
		}})
	}
	c.params.Messages = append(c.params.Messages, message.ToParam(), anthropic.NewUserMessage(results...))
	return got, stream.Err()
}

func openAIOptions(baseURL string) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(baseURL + "/v1"), option.WithAPIKey(modeltest.DefaultKey), option.WithMaxRetries(0)}
}

func parameters() shared.FunctionParameters {
	return shared.FunctionParameters{"type": "object", "properties": properties()}
}

type responsesClient struct {
	service responses.ResponseService
	params  responses.ResponseNewParams
}

func newResponses(baseURL string) client {
	c := &responsesClient{
		responses.NewResponseService(openAIOptions(baseURL)...),
		responses.ResponseNewParams{
			Model: modeltest.DefaultModel, Instructions: openai.String(system), MaxOutputTokens: openai.Int(maxOutput),
			Store: openai.Bool(false), PromptCacheKey: openai.String(cacheKey),
			Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
			Tools: []responses.ToolUnionParam{{OfFunction: &responses.FunctionToolParam{
				Name: toolName, Description: openai.String(toolPurpose), Parameters: parameters(), Strict: openai.Bool(false),
			}}},
		},
	}
	image := responses.ResponseInputContentParamOfInputImage(responses.ResponseInputImageDetailAuto)
	image.OfInputImage.ImageURL = openai.String(pngURL())
	c.add(userItem(responses.ResponseInputMessageContentListParam{responses.ResponseInputContentParamOfInputText(task), image}))
	return c
}

func userItem[T string | responses.ResponseInputMessageContentListParam](content T) responses.ResponseInputItemUnionParam {
	item := responses.ResponseInputItemParamOfMessage(content, responses.EasyInputMessageRoleUser)
	item.OfMessage.Type = responses.EasyInputMessageTypeMessage
	return item
}

func (c *responsesClient) add(item responses.ResponseInputItemUnionParam) {
	c.params.Input.OfInputItemList = append(c.params.Input.OfInputItemList, item)
}

func (c *responsesClient) ask(ctx context.Context, summary bool) (content, error) {
	if summary {
		c.add(userItem(instruction))
		c.params.ToolChoice.OfToolChoiceMode = openai.Opt(responses.ToolChoiceOptionsNone)
	}
	stream := c.service.NewStreaming(ctx, c.params)
	defer stream.Close()
	var got content
	for stream.Next() {
		switch event := stream.Current().AsAny().(type) {
		case responses.ResponseTextDeltaEvent:
			got.Text += event.Delta
		case responses.ResponseCompletedEvent:
			c.end(&got, event.Response, string(event.Response.Status))
		case responses.ResponseIncompleteEvent:
			c.end(&got, event.Response, event.Response.IncompleteDetails.Reason)
		}
	}
	return got, stream.Err()
}

func (c *responsesClient) end(got *content, response responses.Response, reason string) {
	u, cache := response.Usage, response.Usage.InputTokensDetails
	got.Finish, got.Usage = finishOf(reason), provider.Usage{
		Input:     u.InputTokens - cache.CachedTokens - cache.CacheWriteTokens,
		CacheRead: cache.CachedTokens, CacheWrite: cache.CacheWriteTokens, Output: u.OutputTokens,
	}
	for _, item := range response.Output {
		switch item := item.AsAny().(type) {
		case responses.ResponseReasoningItem:
			c.add(responses.ResponseInputItemUnionParam{OfReasoning: new(item.ToParam())})
		case responses.ResponseOutputMessage:
			c.add(responses.ResponseInputItemUnionParam{OfOutputMessage: new(item.ToParam())})
		case responses.ResponseFunctionToolCall:
			c.add(responses.ResponseInputItemUnionParam{OfFunctionCall: new(item.ToParam())})
			got.Calls = append(got.Calls, modeltest.Call{ID: item.CallID, Tool: item.Name, Arguments: item.Arguments})
		}
	}
	for _, call := range got.Calls {
		result := responses.ResponseInputItemParamOfFunctionCallOutput(responses.ResponseFunctionCallOutputItemListParam{
			{OfInputText: &responses.ResponseInputTextContentParam{Text: output}},
			{OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: openai.String(pngURL()), Detail: responses.ResponseInputImageContentDetailAuto}},
		})
		result.OfFunctionCallOutput.CallID = openai.String(call.ID)
		c.add(result)
	}
}

type chatClient struct {
	service openai.ChatCompletionService
	params  openai.ChatCompletionNewParams
}

func newChat(baseURL string) client {
	return &chatClient{
		openai.NewChatCompletionService(openAIOptions(baseURL)...),
		openai.ChatCompletionNewParams{
			Model: modeltest.DefaultModel, MaxCompletionTokens: openai.Int(maxOutput),
			StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
			Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
				Name: toolName, Description: openai.String(toolPurpose), Parameters: parameters(),
			})},
			Messages: []openai.ChatCompletionMessageParamUnion{
				openai.SystemMessage(system),
				openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
					openai.TextContentPart(task), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: pngURL()}),
				}),
			},
		},
	}
}

func (c *chatClient) ask(ctx context.Context, summary bool) (content, error) {
	if summary {
		c.params.Messages = append(c.params.Messages, openai.UserMessage(instruction))
		c.params.ToolChoice.OfAuto = openai.String("none")
	}
	stream := c.service.NewStreaming(ctx, c.params)
	defer stream.Close()
	var whole openai.ChatCompletionAccumulator
	for stream.Next() {
		if !whole.AddChunk(stream.Current()) {
			return content{}, errors.New("the SDK refused a chunk")
		}
	}
	if len(whole.Choices) == 0 {
		return content{}, errors.Join(errors.New("the SDK found no choice"), stream.Err())
	}
	choice, u := whole.Choices[0], whole.Usage
	got := content{Text: choice.Message.Content, Finish: finishOf(choice.FinishReason), Usage: provider.Usage{
		Input: u.PromptTokens - u.PromptTokensDetails.CachedTokens, CacheRead: u.PromptTokensDetails.CachedTokens, Output: u.CompletionTokens,
	}}
	c.params.Messages = append(c.params.Messages, choice.Message.ToParam())
	for _, call := range choice.Message.ToolCalls {
		got.Calls = append(got.Calls, modeltest.Call{ID: call.ID, Tool: call.Function.Name, Arguments: call.Function.Arguments})
		c.params.Messages = append(c.params.Messages, openai.ToolMessage(output, call.ID))
	}
	return got, stream.Err()
}
