package rules

import "time"

var (
	paramItemField     = &field{name: "paramItem"}
	resourceModeField  = &field{"resourceMode", "0", codes("1", "0 (a route) or 1 (an API group)")}
	burstField         = &field{"burst", "0", wholeCounts}
	unitsField         = &field{name: "interval", span: seconds}
	unitField          = &field{"intervalUnit", "0", codes("3", "0 (seconds), 1 (minutes), 2 (hours) or 3 (days)")}
	timeoutField       = &field{"maxQueueingTimeoutMs", "500", milliseconds}
	parseStrategyField = &field{"parseStrategy", "0", codes("4", "0 (ip), 1 (host), 2 (header), 3 (query) or 4 (cookie)")}
	fieldNameField     = &field{name: "fieldName"}
	patternField       = &field{name: "pattern"}
	matchStrategyField = &field{name: "matchStrategy", initial: "0"}
	indexField         = &field{name: "index"}

	paramItem = &vocabulary{
		name:   "paramItem",
		fields: []*field{parseStrategyField, fieldNameField, patternField, matchStrategyField, indexField},
	}
)

// javaGateway is Java Sentinel's GatewayFlowRule.
var javaGateway = &format{
	vocabulary: &vocabulary{
		name: "a Java gateway rule",
		fields: ruleFields([]*field{algorithmField, capacityField, keyField, skipMissingField, queueingField},
			paramItemField, resourceModeField, burstField, unitsField, unitField, timeoutField),
		queueingMs: defaultQueueingMs,
	},
	matches:   hasAny(paramItemField, resourceModeField, burstField, unitField, timeoutField),
	limit:     countField,
	translate: translateGateway,
}

func translateGateway(d *draft) {
	d.readGrade()
	d.readCaller()
	d.readStrategy(strategyField)
	if d.code(resourceModeField) == 1 {
		d.warn(resourceModeField, "API groups are not read, so the rule applies only to calls that use the group's name as their resource")
	}
	d.readParamItem()
	d.readOverrides()
	if paced := d.readBucketBehavior(); d.Grade == Rate {
		d.readGatewayInterval()
		queueing := timeoutField
		if !d.has(timeoutField) {
			queueing = queueingField // a flow rule with "burst" added
		}
		d.readBucket(paced, burstField, queueing)
		if paced && d.has(timeoutField) && d.has(queueingField) {
			d.fail(queueingField, `says the same as "maxQueueingTimeoutMs"; keep one`)
		}
	}
	d.ignore(intervalField, unitsField, unitField, burstField, timeoutField)
}

func (d *draft) readGatewayInterval() {
	d.Interval = d.duration(intervalField, 1, time.Second)
	if d.firstOf(unitsField, unitField) == nil {
		return
	}
	unit := [...]time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}[d.code(unitField)]
	if !d.has(unitsField) {
		if unit != time.Second {
			d.fail(unitsField, `missing: "intervalUnit" is its unit`)
		}
		return
	}
	if d.number(unitsField, 1)*unit.Seconds() > longestInterval.Seconds() {
		d.fail(unitsField, "longer than 31 days")
	} else if len(d.parser.errors) == 0 {
		interval := d.duration(unitsField, 1, unit)
		if d.has(intervalField) && interval != d.Interval {
			d.fail(intervalField, `disagrees with "interval" and "intervalUnit"; keep one`)
		}
		d.Interval = interval
	}
}

const longestInterval = 31 * 24 * time.Hour

func (d *draft) readParamItem() {
	holder := d.take(paramItemField)
	if holder == nil {
		return
	}
	item := d.nested(holder, &holder.Value)
	if item == nil {
		return
	}
	source := item.code(parseStrategyField)
	key := [...]string{ipKey, hostKey, headerPrefix, queryPrefix, cookiePrefix}[source]
	if key == ipKey || key == hostKey {
		d.Key = key
	} else if name, ok := item.requiredName(fieldNameField, `: it names the header, query parameter or cookie`); ok {
		d.Key = item.canonicalKey(fieldNameField, key+name)
	}
	d.SkipMissingKey = true
	if pattern, _ := item.name(patternField); pattern != "" {
		item.fail(patternField, `matching values by pattern is not supported; to give some values their own count, use "key" and "overrides"`)
	}
	item.ignore(fieldNameField, matchStrategyField, indexField)
	item.refuseUnread(paramItem)
}
