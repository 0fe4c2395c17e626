package rules

var (
	paramIndexField     = &field{name: "paramIndex", span: argument}
	paramKeyField       = &field{name: "paramKey"}
	specificItemsField  = &field{name: "specificItems"}
	paramsCapacityField = &field{name: "paramsMaxCapacity"}
	valStrField         = &field{name: "valStr"}
	valKindField        = &field{name: "valKind"}

	hotspotItem = &vocabulary{name: "an item of specificItems", fields: []*field{valStrField, thresholdField, valKindField}}
)

// goHotspot is sentinel-golang's hotspot rule, as its JSON data source reads it.
var goHotspot = &format{
	vocabulary: &vocabulary{
		name: "a Go hotspot rule",
		fields: ruleFields(append([]*field{countField}, bucketPerValue...), thresholdField, metricTypeField,
			paramIndexField, paramKeyField, burstCountField, durationField, specificItemsField, paramsCapacityField),
	},
	matches:   hasAny(paramIndexField, paramKeyField, specificItemsField),
	limit:     thresholdField,
	translate: translateHotspot,
}

func translateHotspot(d *draft) {
	d.readMetricType(metricTypeField.span)
	d.ignoreCallerAndStrategy()
	position := d.code(paramIndexField)
	d.Key, d.SkipMissingKey = argumentKey(position), true
	if name, _ := d.name(paramKeyField); name != "" {
		if position != 0 {
			d.fail(paramKeyField, `cannot be combined with a "paramIndex" above 0`)
		}
		d.Key = d.canonicalKey(paramKeyField, name)
	}
	d.readOverrideItems(specificItemsField, hotspotItem)
	d.readValueBucket(d.readGoBehavior())
	d.ignore(paramsCapacityField)
}
