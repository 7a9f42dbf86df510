package jsonl

import (
	"bytes"
	"encoding/json/jsontext"
	"strconv"
)

// numberPart says which part of a number was read last.
type numberPart uint8

const (
	numberStart numberPart = iota
	numberMinus
	numberZero
	numberInteger
	numberPoint
	numberFraction
	numberE
	numberExponentSign
	numberExponent
	numberPartCount
)

// The classes of byte in a number.
const (
	classOther = iota
	classZero
	classDigit
	classMinus
	classPlus
	classPoint
	classE
	classCount
)

var numberClass = [256]uint8{
	'0': classZero, '1': classDigit, '2': classDigit, '3': classDigit, '4': classDigit,
	'5': classDigit, '6': classDigit, '7': classDigit, '8': classDigit, '9': classDigit,
	'-': classMinus, '+': classPlus, '.': classPoint, 'e': classE, 'E': classE,
}

// numberGrammar lists every legal move. Nothing leads back to numberStart, so an
// empty cell ends the number.
var numberGrammar = [numberPartCount][classCount]numberPart{
	numberStart:    {classZero: numberZero, classDigit: numberInteger, classMinus: numberMinus},
	numberMinus:    {classZero: numberZero, classDigit: numberInteger},
	numberZero:     {classPoint: numberPoint, classE: numberE},
	numberInteger:  {classZero: numberInteger, classDigit: numberInteger, classPoint: numberPoint, classE: numberE},
	numberPoint:    {classZero: numberFraction, classDigit: numberFraction},
	numberFraction: {classZero: numberFraction, classDigit: numberFraction, classE: numberE},
	numberE: {
		classZero: numberExponent, classDigit: numberExponent,
		classMinus: numberExponentSign, classPlus: numberExponentSign,
	},
	numberExponentSign: {classZero: numberExponent, classDigit: numberExponent},
	numberExponent:     {classZero: numberExponent, classDigit: numberExponent},
}

// numberState is the parser's place in a number.
type numberState struct {
	part numberPart
	n    int
	head [32]byte // ECMAScript writes no number longer than 25 bytes
}

func (n *numberState) complete() bool {
	return n.part == numberZero || n.part == numberInteger || n.part == numberFraction || n.part == numberExponent
}

func (n *numberState) canonical() bool {
	text := n.head[:n.n]
	const exactDigits = 15 // every integer this short is a float64
	if n.part == numberInteger && n.n <= exactDigits || string(text) == "0" {
		return true
	}
	f, err := strconv.ParseFloat(string(text), 64)
	var spelling [len(n.head)]byte
	return err == nil && f != 0 && bytes.Equal(text, jsontext.AppendFloat(spelling[:0], f, 64))
}

func (p *parser) readNumber(b []byte, i int) int {
	n, end, part := &p.num, i, p.num.part
	for ; end < len(b); end++ {
		next := numberGrammar[part][numberClass[b[end]]]
		if next == numberStart {
			break
		}
		part = next
	}
	n.part = part
	n.n += copy(n.head[n.n:], b[i:end])
	switch {
	case end == len(b):
		p.token(Number, b[i:], true)
	case n.complete():
		p.endNumber(b[i:end])
	default:
		return p.unexpected(b, end, "a digit")
	}
	return end
}

func (p *parser) endNumber(text []byte) {
	p.respelled = p.respelled || !p.num.canonical()
	p.token(Number, text, false)
	p.endValue()
}
