package scalar

import "strconv"

const (
	// keptDigits is past the 768 digits that a midpoint between two float64s can have,
	// so all that matters of the rest is whether it is zero.
	keptDigits = 2048
	// maxExponent is more than the digits of any file could cancel.
	maxExponent = 1 << 59
)

// NumberReader finds the float64 nearest to a valid JSON number. Its zero value is ready.
type NumberReader struct {
	digits   []byte // significant
	sticky   bool   // a digit past those is not zero
	scale    int64  // the value is 0.digits × 10^(scale ± exponent)
	exponent int64

	negative, inFraction, inExponent, negativeExponent bool
}

// Reset starts a number.
func (r *NumberReader) Reset() { *r = NumberReader{digits: r.digits[:0]} }

// Add takes the next piece.
func (r *NumberReader) Add(piece []byte) {
	for _, c := range piece {
		switch {
		case c == '+':
		case c == '-' && r.inExponent:
			r.negativeExponent = true
		case c == '-':
			r.negative = true
		case c == '.':
			r.inFraction = true
		case c == 'e' || c == 'E':
			r.inExponent = true
		case r.inExponent:
			r.exponent = min(r.exponent*10+int64(c-'0'), maxExponent)
		default:
			r.addDigit(c)
		}
	}
}

func (r *NumberReader) addDigit(c byte) {
	if c == '0' && len(r.digits) == 0 {
		if r.inFraction {
			r.scale--
		}
		return
	}
	if !r.inFraction {
		r.scale++
	}
	if len(r.digits) < keptDigits {
		r.digits = append(r.digits, c)
	} else if c != '0' {
		r.sticky = true
	}
}

// Float returns the number, rounded half to even. One too large is an infinity.
func (r *NumberReader) Float() float64 {
	text := append(append(make([]byte, 0, 32), "0."...), r.digits...)
	if r.sticky {
		text = append(text, '1')
	}
	power := r.scale + r.exponent
	if r.negativeExponent {
		power = r.scale - r.exponent
	}
	const beyondFloat64 = 400
	text = strconv.AppendInt(append(text, 'e'), max(-beyondFloat64, min(power, beyondFloat64)), 10)
	f, _ := strconv.ParseFloat(string(text), 64) // its only error here comes with the infinity
	if r.negative {
		return -f
	}
	return f
}
