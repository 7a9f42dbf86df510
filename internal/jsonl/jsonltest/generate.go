package jsonltest

import (
	"encoding/json/jsontext"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Rows returns n rows without LFs, the same for the same seed. They crowd the
// edges of the grammar and of what JSON.stringify writes, and some are damaged.
func Rows(seed uint64, n int) [][]byte {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	rows := make([][]byte, n)
	for i := range rows {
		if rows[i] = []byte(g.value(3)); g.IntN(4) == 0 {
			rows[i] = g.damage(rows[i])
		}
	}
	return rows
}

// Numbers returns n numbers, most of them at or beside a midpoint between two
// float64s, with what decides the rounding up to thousands of digits away.
func Numbers(seed uint64, n int) [][]byte {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	numbers := make([][]byte, n)
	for i := range numbers {
		if numbers[i] = []byte(g.number()); g.IntN(4) > 0 {
			numbers[i] = []byte(g.midpoint())
		}
	}
	return numbers
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) several(most int, separator string, item func() string) string {
	items := make([]string, g.IntN(most+1))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

func (g generator) value(depth int) string {
	switch n := g.IntN(40); {
	case n == 0:
		return g.pick(" ", "\t", "\r") + g.value(depth) + g.pick("", " ", "\r")
	case n < 16 && depth > 0:
		return "{" + g.several(4, ",", func() string { return g.key() + ":" + g.value(depth-1) }) + "}"
	case n < 21 && depth > 0:
		return "[" + g.several(3, ",", func() string { return g.value(depth - 1) }) + "]"
	case n < 30:
		return g.text()
	case n < 37:
		return g.number()
	}
	return g.pick("true", "false", "null")
}

func (g generator) key() string {
	const long = "a key that is just 32 bytes long"
	if g.IntN(6) == 0 {
		return g.text()
	}
	return `"` + g.pick("a", "a", `\u0061`, "b", "", "0", "1", "2", "10", "01", "-1", "1.5", "4294967294", "4294967295",
		"__proto__", "toJSON", "😀", `\ud83d\ude00`, `\ud800`, `\ud801`, long, long+"!", long+`\u0021`, long+"?") + `"`
}

func (g generator) text() string {
	return `"` + g.several(4, "", func() string {
		if g.IntN(8) == 0 {
			return g.pick(`\/`, `\u0041`, `\u001F`, `\u000a`, `\u0008`, `\u007f`, `\u0020`, `\u2028`, `\uD800`, `\ud83d\ude00`, `\u0022`)
		}
		return g.pick("a", "plain words, longer than sixteen bytes", strings.Repeat(`\"\\]\n`, 10), "/!# ]", "é", "€", "😀", "\u2028", "\x7f", "\ufeff",
			`\n`, `\t`, `\r`, `\b`, `\f`, `\"`, `\\`, `\u0000`, `\u000b`, `\u001f`, `\ud800`, `\udbff`, `\udc00`, `\udfff`)
	}) + `"`
}

func (g generator) number() string {
	switch g.IntN(4) {
	case 0:
		return g.pick("-0", "0.0", "1.0", "1e2", "1E+2", "1e21", "1e+21", "1e+20", "100000000000000000000", "1000000000000000000000",
			"0.000001", "0.0000001", "1e-7", "1e-07", "1e-6", "9007199254740992", "9007199254740993", "999999999999999", "5e-324", "4e-324",
			"2e-324", "1.7976931348623157e+308", "1.7976931348623159e+308", "1e999", "-1e999", "1e-999", "0e99999999999999999999", "0.10")
	case 1:
		return string(jsontext.AppendFloat(nil, g.float(), 64))
	case 2:
		return string(jsontext.AppendFloat(nil, g.NormFloat64()*math.Pow10(g.IntN(34)-10), 64))
	}
	return strconv.FormatInt(g.Int64()>>g.IntN(64)-3, 10)
}

func (g generator) float() float64 {
	switch largest := math.Float64bits(math.MaxFloat64); g.IntN(6) {
	case 0:
		return math.Float64frombits(g.Uint64N(4)) // subnormal
	case 1:
		return math.Float64frombits(largest - g.Uint64N(2))
	default:
		return math.Float64frombits(g.Uint64N(largest))
	}
}

func (g generator) midpoint() string {
	low := g.float()
	gap := math.Nextafter(low, math.Inf(1)) - low
	if low == math.MaxFloat64 {
		gap = low - math.Nextafter(low, 0)
	}
	mid := new(big.Rat).SetFloat64(gap)
	mid.Quo(mid, big.NewRat(2, 1)).Add(mid, new(big.Rat).SetFloat64(low))
	places := 1075 + g.IntN(2500)
	nudge := new(big.Rat).SetFrac(big.NewInt(g.Int64N(3)-1), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil))
	text, sign := mid.Add(mid, nudge).FloatString(places), g.pick("", "-")
	if g.IntN(2) == 0 {
		return sign + text
	}
	return sign + strings.TrimLeft(strings.Replace(text, ".", "", 1), "0") + "e-" + strconv.Itoa(places)
}

func (g generator) damage(row []byte) []byte {
	i := g.IntN(len(row))
	switch g.IntN(3) {
	case 0:
		return row[:i]
	case 1:
		return append(row[:i], row[i+1:]...)
	}
	junk := g.pick("\x00", "\x1f", "\xff", "\xc3", "\xed\xa0\x80", "\xc0\x80", "\xf4\x90\x80\x80", `"`, `\`, `\u`, ",", ":", "]", "}", "0", "-", ".", "e")
	return []byte(string(row[:i]) + junk + string(row[i:]))
}
