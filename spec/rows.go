package spec

import "slices"

func only(kind RowKind, rows []Row) []Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool { return row.Kind != kind })
}

// checkInputRows requires a row for each input taken, in the order accepted.
// Notices are the exception: they go before a reset.
func (j *judgement) checkInputRows(rows []Row, taken []Input) {
	a := j.a
	notice := func(row Row) bool {
		return row.Kind == InputRow && slices.ContainsFunc(taken, func(in Input) bool { return in.N == row.N && in.Kind == Notice })
	}
	if i := slices.IndexFunc(rows, func(row Row) bool { return row.Kind == ResetRow }); i >= 0 && slices.ContainsFunc(rows[i:], notice) {
		j.Breach(ResetFloor, "a notice about the old context of %s follows its reset", a.Name)
	}
	inputs := only(InputRow, rows)
	ordered := slices.IsSortedFunc(slices.DeleteFunc(slices.Clone(inputs), notice), byNumber)
	slices.SortStableFunc(inputs, byNumber)
	same := func(row Row, in Input) bool { return row.N == in.N && row.Body == in.Body+in.Result.Text }
	if ordered && slices.EqualFunc(inputs, taken, same) {
		return
	}
	rule := InputOnce
	missed := func(in Input) bool {
		return in.Kind == Report && !slices.ContainsFunc(inputs, func(row Row) bool { return same(row, in) })
	}
	if slices.ContainsFunc(taken, missed) {
		rule = ReportsOnce
	}
	j.Breach(rule, "%s is given %+v, and is owed %+v", a.Name, only(InputRow, rows), taken)
}

func byNumber(a, b Row) int { return a.N - b.N }

func (j *judgement) checkWitness(p Publication, taken []Input) {
	witnesses := 0
	for _, row := range p.Rows {
		triggers := func(in Input) bool { return in.N == row.N && j.a.starts(in) }
		if row.Witness == p.Witness && slices.ContainsFunc(taken, triggers) {
			witnesses++
		}
	}
	if p.Witness != "" && witnesses != 1 {
		j.Breach(OneWitness, "Stop %s of %s is retired with %d witnesses among its triggers", p.Witness, j.a.Name, witnesses)
	}
}

func (j *judgement) checkResultRows(rows []Row) {
	results := only(ResultRow, rows)
	for i, row := range results[:min(len(results), len(j.a.Calls))] {
		if c := j.a.Calls[i]; !slices.EqualFunc(row.Seen, c.Seen, Sighting.equal) {
			j.Breach(WaitSelection, "a wait of %s returns %+v, and the journal has %+v", j.a.Name, row.Seen, c.Seen)
		}
	}
}
