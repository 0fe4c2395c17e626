package rules

import "time"

// ownFormat is Java Sentinel's flow rule, with our fields.
var ownFormat = &format{
	vocabulary: &vocabulary{name: "a flow rule", fields: ownFields, queueingMs: defaultQueueingMs},
	matches:    func(*object) bool { return true },
	limit:      countField,
	translate:  translateOwn,
}

// The bits of Java's "controlBehavior".
const (
	behaviorWarmUp = 1
	behaviorPace   = 2
)

func translateOwn(d *draft) {
	d.readGrade()
	d.readCaller()
	d.readStrategy(strategyField)
	d.readOwnKey()
	behavior := d.code(behaviorField)
	if d.Grade == Concurrency {
		d.warnOfRateFields(behaviorField, intervalField, algorithmField, capacityField)
		return
	}
	d.Interval = d.duration(intervalField, 1, time.Second)
	d.readAlgorithm(behavior&behaviorPace != 0)
	if behavior&behaviorWarmUp != 0 {
		d.readWarmUp()
	}
}

// warnOfRateFields makes fields inert on a concurrency rule, with a warning for those that say something.
func (d *draft) warnOfRateFields(fields ...*field) {
	for _, f := range fields {
		if m := d.take(f); m != nil && !isDefault(f, d.format.vocabulary, &m.Value) {
			d.warn(f, "ignored, because the rule limits calls in flight")
		}
	}
}
