package jsonl

// Kind says what a token is.
type Kind uint8

// The kinds of token.
const (
	Null Kind = iota + 1
	False
	True
	Number
	String
	Key
	BeginObject
	EndObject
	BeginArray
	EndArray
)

// Token is one token of a row, or one piece of a long one. It is provisional:
// the row may yet prove invalid, and then its tokens just stop.
type Token struct {
	Kind Kind
	// More says that the next token continues this Number, String or Key.
	More bool
	// Text is a number as written, or a string or key unescaped, and is valid
	// during the call only. A piece may end inside a character. Bytes that are
	// not UTF-8 pass unchanged, and a lone surrogate takes three bytes, as in
	// WTF-8, so that different strings stay different.
	Text []byte
}
