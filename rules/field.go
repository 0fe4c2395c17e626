package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A field is a name that a document may use.
type field struct {
	name string
	// initial is the default as a document would write it. A misspelling of the
	// field that has this value is harmless.
	initial string
	span    // for a number
}

// A span is the numbers that a field takes.
type span struct {
	tag      string // for go-playground/validator
	whole    bool
	expected string
}

var (
	counts       = span{"eq=0|min=1e-6,max=1e12", false, "0, or a number from 0.000001 to 1e12"}
	wholeCounts  = span{"min=0,max=1e12", true, "a whole number from 0 to 1e12"}
	seconds      = span{"min=0.001,max=2678400", false, "seconds, from 0.001 to 2678400 (31 days)"}
	milliseconds = span{"min=0,max=2678400000", true, "whole milliseconds, from 0 to 2678400000 (31 days)"}
	argument     = span{"min=0,max=255", true, "an argument's position from 0 to 255 (counting from the end is not supported)"}
)

// codes is the span of an enumeration that runs from 0 to last.
func codes(last, meanings string) span { return span{"min=0,max=" + last, true, meanings} }

// The fields of our own format.
var (
	resourceField      = &field{name: "resource"}
	countField         = &field{name: "count", span: counts}
	gradeField         = &field{"grade", "1", codes("1", "1 (calls per interval) or 0 (calls in flight)")}
	limitAppField      = &field{name: "limitApp", initial: AllCallers}
	behaviorField      = &field{"controlBehavior", "0", codes("3", "0 (refuse), 1 (warm up), 2 (pace) or 3 (warm up and pace)")}
	warmUpField        = &field{"warmUpPeriodSec", "10", seconds}
	queueingField      = &field{name: "maxQueueingTimeMs", span: milliseconds} // the default is the format's
	strategyField      = &field{"strategy", "0", codes("2", "0 (this resource), 1 (a related resource) or 2 (one entrance)")}
	refResourceField   = &field{name: "refResource"}
	regexField         = &field{name: "regex", initial: "false"}
	clusterModeField   = &field{name: "clusterMode", initial: "false"}
	clusterField       = &field{name: "clusterConfig"}
	idField            = &field{name: "id"}
	intervalField      = &field{"intervalSec", "1", seconds}
	algorithmField     = &field{name: "algorithm", initial: string(SlidingWindow)}
	capacityField      = &field{name: "capacity", span: span{"min=1,max=1e12", true, "a whole number from 1 to 1e12"}}
	keyField           = &field{name: "key"}
	overridesField     = &field{name: "overrides"}
	skipMissingField   = &field{name: "skipMissingKey", initial: "false"}
	maxKeysField       = &field{"maxKeys", "250000", span{"min=1,max=1e8", true, "a whole number from 1 to 100000000"}}
	shadowField        = &field{name: "shadow", initial: "false"}
	fallbackField      = &field{name: "fallbackCount", span: counts}
	thresholdTypeField = &field{"thresholdType", "0", codes("1", "1 (count in total) or 0 (count for each instance)")}
	fallbackLocalField = &field{name: "fallbackToLocalWhenFail", initial: "true"}

	ownFields = []*field{
		resourceField, countField, gradeField, limitAppField, behaviorField, warmUpField, queueingField, strategyField,
		refResourceField, regexField, clusterModeField, clusterField, idField, intervalField, algorithmField,
		capacityField, keyField, overridesField, skipMissingField, maxKeysField, shadowField, fallbackField,
	}
)

// The defaults that are numbers.
const (
	defaultWarmUpSec  = 10
	defaultQueueingMs = 500
	defaultMaxKeys    = 250_000
)

// The fields that describe a rule or say where the dashboard got it.
var (
	appField  = &field{name: "app"}
	portField = &field{name: "port"}
	ipField   = &field{name: "ip"}

	noteFields = append(named("gmtCreate", "gmtModified", "name", "description", "desc", "comment", "remark"), appField, portField)
)

func named(names ...string) []*field {
	fields := make([]*field, len(names))
	for i, name := range names {
		fields[i] = &field{name: name}
	}
	return fields
}

// A vocabulary is the fields that one kind of JSON object may have.
type vocabulary struct {
	name   string // with its article, for messages
	fields []*field
	open   bool // a name that resembles no field is inert

	queueingMs float64 // the default of queueingField
}

// A dictionary holds every field of every vocabulary.
type dictionary struct {
	byName map[string]*field      // as spelt here, and in lower case
	homes  map[*field]*vocabulary // the most usual place of each
}

var allFields = newDictionary()

func newDictionary() *dictionary {
	vocabularies := []*vocabulary{clusterConfig, paramItem, parameterItem, hotspotItem}
	for _, format := range formats {
		vocabularies = append(vocabularies, format.vocabulary)
	}
	d := &dictionary{byName: make(map[string]*field), homes: make(map[*field]*vocabulary)}
	for _, v := range slices.Concat(otherKinds, vocabularies) {
		for _, f := range v.fields {
			d.homes[f] = v
		}
	}
	for _, f := range slices.AppendSeq(append([]*field{ipField, dashboardRuleField}, noteFields...), maps.Keys(d.homes)) {
		d.byName[f.name], d.byName[strings.ToLower(f.name)] = f, f
	}
	return d
}

// fieldOf returns the field that a member names, or nil.
func (d *dictionary) fieldOf(written *hujson.ObjectMember) *field {
	return d.fieldNamed(written.Name.Value.(hujson.Literal))
}

func (d *dictionary) fieldNamed(quoted hujson.Literal) *field {
	if f, ok := d.byName[string(quoted[1:len(quoted)-1])]; ok {
		return f
	}
	return d.byName[strings.ToLower(literalText(quoted))]
}
