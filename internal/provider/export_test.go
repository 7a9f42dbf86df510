package provider

// Tokens returns the sum of [EstimateTokens] over the live context.
func (c *Conversation) Tokens() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tokens
}
