package rules

import (
	"slices"
	"strconv"
	"time"

	"github.com/tailscale/hujson"
)

var (
	paramIdxField      = &field{name: "paramIdx", span: argument}
	burstCountField    = &field{"burstCount", "0", wholeCounts}
	durationField      = &field{"durationInSec", "1", seconds}
	paramItemsField    = &field{name: "paramFlowItemList"}
	objectField        = &field{name: "object"}
	classTypeField     = &field{name: "classType"}
	dashboardRuleField = &field{name: "rule"}

	// bucketPerValue are our fields that a rule on an argument's values says in another way.
	bucketPerValue = []*field{intervalField, algorithmField, capacityField, keyField, overridesField, skipMissingField}

	parameterItem = &vocabulary{name: "an item of paramFlowItemList", fields: []*field{objectField, countField, classTypeField}}
)

// javaParameter is Java Sentinel's ParamFlowRule.
var javaParameter = &format{
	vocabulary: &vocabulary{
		name:   "a Java parameter rule",
		fields: ruleFields(bucketPerValue, paramIdxField, burstCountField, durationField, paramItemsField),
	},
	matches:   hasAny(paramIdxField),
	limit:     countField,
	translate: translateParameter,
}

func translateParameter(d *draft) {
	d.readGrade()
	d.ignoreCallerAndStrategy()
	d.Key, d.SkipMissingKey = argumentKey(d.code(paramIdxField)), true
	d.readOverrideItems(paramItemsField, parameterItem)
	d.readValueBucket(d.readBucketBehavior())
}

func argumentKey(position int) string { return "arg" + strconv.Itoa(position) }

// ignoreCallerAndStrategy does as Sentinel does with a rule on an argument's values.
func (d *draft) ignoreCallerAndStrategy() {
	d.ignore(limitAppField, refResourceField)
	if d.code(strategyField) != 0 {
		d.warn(strategyField, "ignored in %s, as Sentinel ignores it", d.format.name)
	}
}

// readBucketBehavior reports whether a Java parameter or gateway rule is paced.
func (d *draft) readBucketBehavior() bool {
	behavior := d.code(behaviorField)
	if behavior&behaviorWarmUp != 0 && d.Grade == Rate {
		d.warn(behaviorField, "read as 0, as Sentinel reads it: %s has no warm-up", d.format.name)
	}
	return behavior == behaviorPace
}

// readValueBucket reads the rate fields that the parameter and hotspot rules share.
func (d *draft) readValueBucket(paced bool) {
	if d.Grade == Rate {
		d.Interval = d.duration(durationField, 1, time.Second)
		d.readBucket(paced, burstCountField, queueingField)
	}
	d.ignore(durationField, burstCountField)
}

// unwrapDashboard lifts a parameter rule out of the dashboard's "rule" field.
// Some versions repeat its fields beside it.
func unwrapDashboard(rule *object) {
	wrapper := rule.find(dashboardRuleField)
	if wrapper == nil {
		return
	}
	inner, ok := wrapper.Value.Value.(*hujson.Object)
	if !ok || !slices.ContainsFunc(inner.Members, func(m hujson.ObjectMember) bool { return rule.parser.fieldOf(&m) == paramIdxField }) {
		return
	}
	wrapper.read = true
	lifted := rule.nested(wrapper.ObjectMember, &wrapper.Value)
	rule.unknown = append(rule.unknown, lifted.unknown...)
	for _, m := range lifted.members {
		switch outer := rule.written(m.field); {
		case outer == nil:
			rule.members = append(rule.members, m)
		case m.null:
		case outer.null || m.field == idField || compact(outer.Value) == compact(m.Value):
			*outer = m
		default:
			rule.failName(m.ObjectMember, `given twice, with another value outside "rule"`)
		}
	}
}

func compact(value hujson.Value) string {
	value = value.Clone()
	value.Minimize()
	return value.String()
}
