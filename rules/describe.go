package rules

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/hotlimit/hotlimit/internal/printable"
)

// String returns the rule in plain words, such as "/api/order: at most 100
// calls a second for each IP; the rest are refused". It is safe to log.
func (r Rule) String() string {
	subject := r.subject()
	if r.ID != "" {
		subject += " (id " + printable.Text(r.ID) + ")"
	}
	parts := []string{r.limit() + r.scope()}
	for _, describe := range clauses {
		if clause := describe(&r); clause != "" {
			parts = append(parts, clause)
		}
	}
	if r.Overrides.Len() > 0 {
		parts = append(parts, listOverrides(r.Overrides.values(), func(v string) string { return formatNumber(r.Overrides.counts[v]) }))
	}
	return subject + ": " + strings.Join(parts, "; ")
}

// clauses each describe one side of a rule, or return "" if there is nothing to say.
var clauses = []func(*Rule) string{
	describeAlgorithm, describeWarmUp, describeExcess, describeMissingKey, describeMaxKeys, describeCluster,
}

func (r *Rule) subject() string {
	if r.Regex {
		return "each name matching " + printable.Text(r.Resource)
	}
	return printable.Text(r.Resource)
}

func (r *Rule) limit() string {
	calls := formatNumber(r.Count) + " calls "
	if r.Count == 1 {
		calls = "1 call "
	}
	span := "in flight"
	if r.Grade == Rate {
		switch length, unit := inUnits(r.Interval); {
		case length != 1:
			span = "every " + describeDuration(r.Interval)
		case unit == "hour":
			span = "an hour"
		default:
			span = "a " + unit
		}
	}
	if r.Strategy == Related {
		return "open while " + printable.Text(r.RefResource) + " has fewer than " + calls + span
	}
	return "at most " + calls + span
}

// unit is what follows a bare count.
func (r *Rule) unit() string {
	if r.Grade == Concurrency {
		return "in flight"
	}
	return "per " + strings.TrimPrefix(describeDuration(r.Interval), "1 ")
}

// scope says whose calls are counted together.
func (r *Rule) scope() string {
	var scope string
	switch r.LimitApp {
	case AllCallers, "":
	case OtherCallers:
		scope = " from each caller that no rule names"
	default:
		scope = " from caller " + printable.Text(r.LimitApp)
	}
	if r.Strategy == Entrance {
		scope += " through entrance " + printable.Text(r.RefResource)
	}
	if r.Key != "" {
		scope += " for each " + describeKey(r.Key)
	}
	return scope
}

func describeKey(key string) string {
	switch source, name, _ := strings.Cut(key, ":"); {
	case key == ipKey:
		return "IP"
	case key == hostKey:
		return "host"
	case name == "":
	case source+":" == queryPrefix:
		return "value of query parameter " + printable.Text(name)
	case source+":" == headerPrefix || source+":" == cookiePrefix:
		return "value of " + source + " " + printable.Text(name)
	}
	return "value of key " + printable.Text(key)
}

func (r *Rule) hasDefaultCapacity() bool {
	return r.Algorithm == TokenBucket && r.Capacity == int64(math.Ceil(r.Count))
}

func describeAlgorithm(r *Rule) string {
	switch r.Algorithm {
	case FixedWindow:
		return "counted in fixed windows"
	case TokenBucket:
		if r.Capacity == 0 {
			return ""
		}
		return fmt.Sprintf("on average, in bursts of up to %d", r.Capacity)
	case LeakyBucket:
		return "evenly spaced"
	}
	return ""
}

func describeExcess(r *Rule) string {
	rest := "the rest are refused"
	if r.Strategy == Related {
		rest = "otherwise calls are refused"
	}
	if r.MaxQueueing > 0 {
		rest = "the rest wait up to " + describeDuration(r.MaxQueueing) + " or are refused"
	}
	if r.Algorithm == LeakyBucket && r.Capacity > 0 {
		rest += fmt.Sprintf(" (at most %d waiting)", r.Capacity)
	}
	if r.Shadow {
		return "shadow, so only counted: " + strings.NewReplacer("are refused", "would be refused", "rest wait", "rest would wait").Replace(rest)
	}
	return rest
}

func describeWarmUp(r *Rule) string {
	if r.WarmUp == 0 {
		return ""
	}
	return "warming up from a third of that over " + describeDuration(r.WarmUp)
}

func describeMissingKey(r *Rule) string {
	if !r.SkipMissingKey {
		return ""
	}
	return "calls without the key pass"
}

func describeMaxKeys(r *Rule) string {
	if r.MaxKeys == 0 || r.MaxKeys == defaultMaxKeys {
		return ""
	}
	return fmt.Sprintf("tracking up to %d keys", r.MaxKeys)
}

func describeCluster(r *Rule) string {
	if !r.Cluster.Enabled {
		return ""
	}
	shared := "shared by all instances"
	if r.Cluster.PerInstance {
		shared = "multiplied by the live instances and shared by them"
	}
	switch {
	case r.Cluster.FailOpen:
		shared += " (no limit while Redis is away)"
	case r.Cluster.HasFallbackCount:
		shared += " (" + formatNumber(r.Cluster.FallbackCount) + " each while Redis is away)"
	}
	return shared
}

// listOverrides shows the first few key values, each with its detail.
func listOverrides(values []string, detail func(value string) string) string {
	const shown = 5
	var items []string
	for _, value := range values[:min(len(values), shown)] {
		items = append(items, printable.Excerpt(value)+" = "+detail(value))
	}
	if len(values) > shown {
		items = append(items, fmt.Sprintf("and %d more", len(values)-shown))
	}
	return "own counts: " + strings.Join(items, ", ")
}

// inUnits returns d in the largest unit that divides it, or else in seconds.
func inUnits(d time.Duration) (length float64, unit string) {
	for _, u := range [...]struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}} {
		if d >= u.size && d%u.size == 0 {
			return float64(d / u.size), u.name
		}
	}
	if d < time.Second {
		return float64(d.Microseconds()) / 1e3, "millisecond"
	}
	return inSeconds(d), "second"
}

func inSeconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

func describeDuration(d time.Duration) string {
	length, unit := inUnits(d)
	if length != 1 {
		unit += "s"
	}
	return formatNumber(length) + " " + unit
}
