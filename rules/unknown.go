package rules

import (
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tailscale/hujson"
	"golang.org/x/text/width"
)

// otherKinds are Sentinel's rules that are not limits. Some would pass for one.
var otherKinds = []*vocabulary{
	{name: "a circuit breaker rule", fields: named("timeWindow", "slowRatioThreshold", "minRequestAmount", "retryTimeoutMs", "maxAllowedRtMs")},
	{name: "a system rule", fields: named("highestSystemLoad", "highestCpuUsage", "avgRt", "maxThread", "qps", "triggerCount")},
	{name: "a gateway API group", fields: named("apiName", "predicateItems")},
}

// refuseOtherKind reports whether rule is one of otherKinds, which is an error.
func refuseOtherKind(rule *object) bool {
	for _, kind := range otherKinds {
		if f := rule.firstOf(kind.fields...); f != nil {
			rule.failName(rule.take(f), "this is %s, not a limit; keep it in another document", kind.name)
			return true
		}
	}
	return false
}

// refuseUnread refuses the fields that nothing has read, but for the inert ones.
func (o *object) refuseUnread(known *vocabulary) {
	for _, m := range o.members {
		switch {
		case m.read || m.null || slices.Contains(noteFields, m.field):
		case m.field == ipField:
			if o.firstOf(appField, portField) == nil {
				o.failName(m.ObjectMember, `selects no caller, so the rule would limit everyone; to limit one address, use "key": "ip" and "overrides"`)
			}
		case m.field == dashboardRuleField:
			o.failName(m.ObjectMember, `unknown field; only the dashboard's parameter rules are nested under "rule"`)
		default:
			o.failName(m.ObjectMember, "not a field of %s; it belongs in %s", known.name, o.parser.homes[m.field].name)
		}
	}
	for _, m := range o.unknown {
		if o.parser.errors.full() {
			return
		}
		switch near := o.parser.nearestField(typo{nameOf(m), known}); {
		case len(o.parser.nearest) > maxUnknownNames: // each costs a comparison with every field
			o.failName(m, "more than %v different unknown fields", grouped(maxUnknownNames))
			return
		case near.miss && isDefault(near.field, known, &m.Value):
			o.note(&o.parser.warnings, m.Name.StartOffset, nameOf(m), "unknown field, ignored: it looks like %q, and holds that field's default", near.name)
		case near.miss:
			o.failName(m, "unknown field; did you mean %q?", near.name)
		case !known.open:
			o.failName(m, "unknown field; the nearest known name is %q", near.name)
		}
	}
}

// A typo is an unknown name in one kind of object.
type typo struct {
	name  string
	among *vocabulary
}

// A nearName is the field whose name is nearest to a typo.
type nearName struct {
	*field
	miss bool // near enough to be a slip of the hand
}

func (p *parser) nearestField(t typo) nearName {
	const longest, slip = 40, 2
	if near, ok := p.nearest[t]; ok {
		return near
	}
	written := strings.ToLower(t.name[:min(len(t.name), longest)])
	written = strings.NewReplacer("_", "", "-", "", " ", "").Replace(written)
	var near nearName
	least := math.MaxInt
	for _, f := range t.among.fields {
		if distance := levenshtein.ComputeDistance(written, strings.ToLower(f.name)); distance < least {
			near, least = nearName{f, distance <= min(slip, len(f.name)/2)}, distance
		}
	}
	if note := slices.IndexFunc(noteFields, func(f *field) bool { return resembles(written, f.name) }); note >= 0 && !near.miss {
		near.field = noteFields[note]
	}
	if p.nearest == nil {
		p.nearest = make(map[typo]nearName)
	}
	p.nearest[t] = near
	return near
}

// resembles reports whether written is not keyword, but looks like a slip for it.
func resembles(written, keyword string) bool {
	const widest = 3 // bytes in a full-width letter
	if written == keyword || len(written) > widest*len(keyword) {
		return false
	}
	written, slips := strings.ToLower(width.Fold.String(written)), len(keyword)/3
	return len(written) <= len(keyword)+slips && levenshtein.ComputeDistance(written, keyword) <= slips
}

func isDefault(f *field, among *vocabulary, value *hujson.Value) bool {
	initial := f.initial
	if f == queueingField {
		initial = formatNumber(among.queueingMs)
	}
	text, _ := scalarText(value)
	if n, ok := scalarNumber(value); ok {
		text = formatNumber(n)
	}
	return initial != "" && text == initial
}
