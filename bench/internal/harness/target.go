package harness

import "strings"

// A Target is the conditions that a result must meet. An empty one judges nothing.
type Target []Condition

// A Condition describes itself, and says whether a result meets it.
type Condition func(Result) (text string, met bool)

// Judge describes the target, and says whether r meets all of it.
func (r Result) Judge() (text string, met bool) {
	met = true
	var parts []string
	for _, condition := range r.Target {
		part, ok := condition(r)
		parts, met = append(parts, part), met && ok
	}
	return strings.Join(parts, ", "), met
}

// Ratio is how many times better we did than the best peer.
func (r Result) Ratio() float64 { return r.Unit.ratio(r.Ours.Value, r.Peer.Value) }

// Times wants a ratio of n or more.
func Times(n float64) Condition {
	return func(r Result) (string, bool) { return digits(n) + "x", r.Ratio() >= n }
}

// AtMostTimes lets our figure be up to n times the best peer's.
func AtMostTimes(n float64) Condition {
	return func(r Result) (string, bool) {
		return "at most " + digits(n) + " times the peer's", r.Ours.Value <= n*r.Peer.Value
	}
}

// Adds lets our figure be up to extra above the best peer's.
func Adds(extra float64) Condition {
	return func(r Result) (string, bool) {
		return "adds under " + r.Unit.Format(extra), r.Ours.Value-r.Peer.Value < extra
	}
}

// Under wants our figure below a bound.
func Under(bound float64) Condition {
	return func(r Result) (string, bool) { return "under " + r.Unit.Format(bound), r.Ours.Value < bound }
}

// Over wants our figure above a bound.
func Over(bound float64) Condition {
	return func(r Result) (string, bool) { return "over " + r.Unit.Format(bound), r.Ours.Value > bound }
}

// strayAllocs is what the runtime and the harness may add, per call.
const strayAllocs = 0.005

// NoAllocs wants our calls to allocate nothing.
func NoAllocs(r Result) (text string, met bool) { return "no allocation", r.Ours.Allocs < strayAllocs }
