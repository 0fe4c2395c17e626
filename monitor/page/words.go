package page

import (
	"fmt"
	"strings"

	"github.com/hotlimit/hotlimit/rules"
)

// words describes rule without its name, which is shown beside it. The values
// in its overrides may be API keys or people's addresses, so they are only counted.
func words(rule *rules.Rule) string {
	bare := *rule
	bare.Resource, bare.ID, bare.Regex, bare.Overrides = "-", "", false, rules.Overrides{}
	text := strings.TrimPrefix(bare.String(), "-: ")
	if rule.Regex {
		text = "for each name that matches, " + text
	}
	switch n := rule.Overrides.Len(); n {
	case 0:
		return text
	case 1:
		return text + "; 1 key has its own count"
	default:
		return fmt.Sprintf("%s; %d keys have their own counts", text, n)
	}
}

// withoutOverrides cuts the list of key values from the end of a change in plain words.
func withoutOverrides(change string) string {
	if before, _, found := strings.Cut(change, "; own counts: "); found {
		return before + "; own counts for some keys (not shown)"
	}
	return change
}

// limitScope says what a rule's count applies to, where that is not simply the
// calls that this instance has counted for the rule.
func limitScope(rule *rules.Rule, shared bool) string {
	var scope []string
	switch {
	case rule.Strategy == rules.Related:
		scope = append(scope, "on the related resource")
	case rule.Key != "":
		scope = append(scope, "per key")
	case rule.Regex:
		scope = append(scope, "per name")
	case rule.LimitApp == rules.OtherCallers:
		scope = append(scope, "per caller")
	}
	if shared && rule.Cluster.PerInstance {
		scope = append(scope, "× instances, shared")
	} else if shared {
		scope = append(scope, "for all instances")
	}
	return strings.Join(scope, " ")
}
