package rules

import (
	"slices"
	"time"
)

var (
	thresholdField    = &field{name: "threshold", span: counts}
	calculateField    = &field{"tokenCalculateStrategy", "0", codes("1", "0 (direct) or 1 (warm-up); 2 (memory-adaptive) is not supported")}
	coldFactorField   = &field{"warmUpColdFactor", "0", span{"eq=0|eq=3", true, "0 or 3, because warm-up always starts at a third of the limit"}}
	relationField     = &field{"relationStrategy", "0", codes("1", "0 (this resource) or 1 (a related resource)")}
	statIntervalField = &field{"statIntervalInMs", "0", milliseconds}

	// memoryFields matter only to a memory-adaptive rule; sentinel-golang writes them on every rule.
	memoryFields = named("lowMemUsageThreshold", "highMemUsageThreshold", "memLowWaterMarkBytes", "memHighWaterMarkBytes")

	goBehaviors = codes("1", `0 (refuse) or 1 (pace), as sentinel-golang numbers them in a rule with "threshold"`)
)

// goFlow is sentinel-golang's flow.Rule.
var goFlow = &format{
	vocabulary: &vocabulary{
		name: "a Go flow rule",
		fields: slices.Concat(ruleFields([]*field{countField},
			thresholdField, calculateField, coldFactorField, relationField, statIntervalField), memoryFields),
	},
	matches:   hasAny(thresholdField),
	limit:     thresholdField,
	translate: translateGoFlow,
}

func translateGoFlow(d *draft) {
	d.readGrade()
	d.readCaller()
	d.readStrategy(d.oneOf(relationField, strategyField))
	d.readOwnKey()
	paced, warmsUp := d.readGoBehavior(), d.code(calculateField) == 1
	if d.Grade == Concurrency {
		d.warnOfRateFields(behaviorField, intervalField, algorithmField, capacityField)
	} else {
		if d.oneOf(statIntervalField, intervalField) == intervalField {
			d.Interval = d.duration(intervalField, 1, time.Second)
		} else if d.Interval = d.duration(statIntervalField, 0, time.Millisecond); d.Interval == 0 {
			d.Interval = time.Second
		}
		d.readAlgorithm(paced)
		if warmsUp {
			d.code(coldFactorField)
			d.readWarmUp()
		}
	}
	d.ignore(coldFactorField, statIntervalField)
	d.ignore(memoryFields...)
}

// readGoBehavior reports whether a rule of sentinel-golang is paced.
func (d *draft) readGoBehavior() bool { return d.numberIn(behaviorField, goBehaviors, 0) == 1 }

// oneOf returns which to read of two fields that say the same thing. Either
// may hold its default beside the other; if both say something, they must agree.
func (d *draft) oneOf(theirs, ours *field) *field {
	if !d.has(ours) {
		return theirs
	}
	says := func(f *field) bool {
		m := d.take(f)
		return m != nil && !isDefault(f, d.format.vocabulary, &m.Value)
	}
	theirsSays, oursSays := says(theirs), says(ours)
	if theirsSays && oursSays {
		scale := 1.0
		if theirs == statIntervalField {
			scale = 1000
		}
		if d.number(theirs, 0) != d.number(ours, 0)*scale {
			d.fail(ours, "disagrees with %q; keep one", theirs.name)
		}
	}
	if oursSays && !theirsSays {
		return ours
	}
	return theirs
}
