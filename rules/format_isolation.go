package rules

var metricTypeField = &field{"metricType", "0", codes("1", "0 (calls in flight) or 1 (calls per interval)")}

// goIsolation is sentinel-golang's isolation.Rule.
var goIsolation = &format{
	vocabulary: &vocabulary{
		name:   "a Go isolation rule",
		fields: ruleFields([]*field{countField}, thresholdField, metricTypeField),
	},
	matches:   hasAny(metricTypeField),
	limit:     thresholdField,
	translate: translateIsolation,
}

func translateIsolation(d *draft) {
	d.readMetricType(codes("0", `0 (calls in flight); for calls per interval, leave "metricType" out`))
	d.readCaller()
	d.readStrategy(d.oneOf(relationField, strategyField))
	d.readOwnKey()
	d.warnOfRateFields(behaviorField, intervalField, algorithmField, capacityField)
	d.ignore(calculateField, coldFactorField, statIntervalField)
}

// readMetricType reads sentinel-golang's name for the grade, whose default is concurrency.
func (d *draft) readMetricType(within span) {
	d.setGrade(Grade(d.numberIn(metricTypeField, within, 0)))
	if d.number(gradeField, float64(d.Grade)) != float64(d.Grade) {
		d.fail(gradeField, `disagrees with "metricType", which is %d`, d.Grade)
	}
}
