package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// size is a number of bytes.
type size int64

const (
	kib size = 1 << 10
	mib size = 1 << 20
)

// quantity is what can be measured.
type quantity interface{ time.Duration | size }

// series is one program's figures for one measure, one a round.
type series[Q quantity] struct {
	name   string
	values []Q
}

// sheet holds series by name, in the order of their first figures.
type sheet[Q quantity] []series[Q]

func (s *sheet[Q]) add(name string, value Q) {
	i := s.index(name)
	if i < 0 {
		i, *s = len(*s), append(*s, series[Q]{name: name})
	}
	(*s)[i].values = append((*s)[i].values, value)
}

func (s sheet[Q]) index(name string) int {
	return slices.IndexFunc(s, func(one series[Q]) bool { return one.name == name })
}

func (s sheet[Q]) of(name string) series[Q] { return s[s.index(name)] }

func (s series[Q]) as(name string) series[Q] { return series[Q]{name, s.values} }

func (s series[Q]) median() Q {
	sorted := slices.Sorted(slices.Values(s.values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// String gives the median and, if there were several rounds, their range.
func (s series[Q]) String() string {
	divisor, unit := scale(s.median())
	number := func(value Q) string { return digits(float64(value) / divisor) }
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", s.name, number(s.median()), unit))
	if len(s.values) > 1 {
		text += fmt.Sprintf(" (%s–%s)", number(slices.Min(s.values)), number(slices.Max(s.values)))
	}
	return text
}

func scale[Q quantity](value Q) (divisor float64, unit string) {
	_, bytes := any(value).(size)
	switch {
	case bytes && size(value) < mib:
		return float64(kib), "KiB"
	case bytes:
		return float64(mib), "MiB"
	case time.Duration(value) < time.Second:
		return float64(time.Millisecond), "ms"
	default:
		return float64(time.Second), "s"
	}
}

// digits writes a number to about three figures.
func digits(n float64) string {
	switch {
	case n >= 100 || n == 0:
		return fmt.Sprintf("%.0f", n)
	case n >= 10:
		return fmt.Sprintf("%.1f", n)
	default:
		return fmt.Sprintf("%.2f", n)
	}
}

// row is one line of the table.
type row struct{ measure, ours, beside, ratio, target, verdict string }

const tableHead = "| measure | harness | beside | ratio | target | |\n| --- | --- | --- | --- | --- | --- |"

func show(rows ...row) {
	for _, r := range rows {
		fmt.Println("|", strings.Join([]string{r.measure, r.ours, r.beside, r.ratio, r.target, r.verdict}, " | "), "|")
	}
}

func (r row) judge(target string, met bool) row {
	r.target, r.verdict = target, "**missed**"
	if met {
		r.verdict = "met"
	}
	return r
}

// report has no target. Its ratio is the best of the others over ours.
func report[Q quantity](measure string, ours series[Q], others ...series[Q]) row {
	r := row{measure: measure, ours: ours.as("").String()}
	if len(others) > 0 {
		var texts []string
		for _, other := range others {
			texts = append(texts, other.String())
		}
		r.beside, r.ratio = strings.Join(texts, "; "), describeRatio(ours.median(), best(others))
	}
	return r
}

func best[Q quantity](all []series[Q]) Q {
	return slices.MinFunc(all, func(a, b series[Q]) int { return cmp.Compare(a.median(), b.median()) }).median()
}

func describeRatio[Q quantity](ours, theirs Q) string {
	switch {
	case ours == 0:
		return ""
	case ours <= theirs:
		return digits(float64(theirs)/float64(ours)) + "x less"
	}
	return digits(float64(ours)/float64(theirs)) + "x more"
}

// ahead wants ours to be less than each of the others by a factor.
func ahead[Q quantity](measure string, factor Q, ours series[Q], others ...series[Q]) row {
	r, target := report(measure, ours, others...), fmt.Sprintf("%dx less", factor)
	if len(others) == 0 {
		r.target, r.verdict = target, "no peer run"
		return r
	}
	return r.judge(target, ours.median()*factor <= best(others))
}

// within wants ours to be no more than a multiple of the other.
func within[Q quantity](measure string, factor float64, ours, other series[Q]) row {
	met := float64(ours.median()) <= float64(other.median())*factor
	return report(measure, ours, other).judge(fmt.Sprintf("at most %gx more", factor), met)
}

// under wants ours to be below a limit.
func under[Q quantity](measure string, limit Q, ours series[Q]) row {
	divisor, unit := scale(limit)
	return report(measure, ours).judge(fmt.Sprintf("under %g %s", float64(limit)/divisor, unit), ours.median() < limit)
}

// How much more a measure may cost at ten times the size, with a fifth for noise.
const (
	flat   = 1.2
	linear = 12
)
