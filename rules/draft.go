package rules

import (
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/width"
)

// A draft is a rule being read from its fields. Its methods are the steps that the formats share.
type draft struct {
	*object
	format *format
	entry

	strategyFrom *field // where Strategy came from
}

func (d *draft) read() {
	d.ID = d.label(idField)
	d.Shadow = d.boolean(shadowField, false)
	d.LimitApp = AllCallers
	d.readResource()
	d.format.translate(d)
	d.readMaxKeys()
	d.readCluster()
	d.settleStrategy()
	d.ignore(warmUpField, queueingField) // exports carry them on every rule
}

func (d *draft) readGrade() { d.setGrade(Grade(d.number(gradeField, float64(Rate)))) }

// setGrade also reads the count, whose range depends on the grade.
func (d *draft) setGrade(grade Grade) {
	d.Grade = grade
	limit := d.format.limit
	if limit != countField && d.has(countField) {
		d.fail(countField, `ambiguous in %s, whose limit is "threshold"; keep the fields of one format`, d.format.name)
		d.ignore(limit)
		return
	}
	hint := ""
	if d.has(strategyField) && d.has(limitAppField) && !d.has(gradeField) {
		hint = " (an authority rule, which lists callers to allow or deny, is not a limit)"
	}
	if d.require(limit, hint) {
		d.Count = d.numberIn(limit, d.countSpan(), 0)
	}
}

func (d *draft) countSpan() span {
	if d.Grade == Concurrency {
		return span{wholeCounts.tag, true, "a whole number of calls in flight, from 0 to 1e12"}
	}
	return counts
}

func (d *draft) readCaller() {
	caller, _ := d.name(limitAppField)
	if caller == "" || caller == AllCallers {
		return
	}
	d.LimitApp = caller
	// Read as a caller's name, a mistyped keyword would leave the resource unlimited.
	const ambiguous = "too like the keyword to be a caller's name; did you mean %q?"
	switch {
	case resembles(caller, AllCallers):
		d.fail(limitAppField, ambiguous, AllCallers)
	case !resembles(caller, OtherCallers):
	case strings.EqualFold(strings.TrimRight(width.Fold.String(caller), "s.,;"), OtherCallers):
		d.fail(limitAppField, ambiguous, OtherCallers)
	default:
		d.warn(limitAppField, "read as one caller's name; did you mean %q?", OtherCallers)
	}
	if strings.Contains(caller, ",") {
		d.warn(limitAppField, "read as one caller's name; for several callers, write a rule for each")
	}
}

var algorithms = []Algorithm{SlidingWindow, FixedWindow, TokenBucket, LeakyBucket}

// readAlgorithm reads "algorithm" and the fields that depend on it.
func (d *draft) readAlgorithm(paced bool) {
	d.Algorithm = SlidingWindow
	if paced {
		d.Algorithm = LeakyBucket
	}
	if written, _ := d.name(algorithmField); written != "" {
		known := slices.Index(algorithms, Algorithm(strings.ToLower(written)))
		switch {
		case known < 0:
			d.failValue(d.take(algorithmField), "sliding-window, fixed-window, token-bucket or leaky-bucket")
			d.ignore(capacityField)
			return
		case paced && algorithms[known] != LeakyBucket:
			d.fail(algorithmField, `contradicts "controlBehavior", which asks for pacing and so for leaky-bucket`)
		default:
			d.Algorithm = algorithms[known]
		}
	}
	switch d.Algorithm {
	case TokenBucket:
		d.Capacity = int64(d.number(capacityField, math.Ceil(d.Count)))
	case LeakyBucket:
		d.Capacity = int64(d.number(capacityField, 0))
		d.readQueueing(queueingField)
	default:
		if d.has(capacityField) {
			d.fail(capacityField, `a window has none; set "algorithm" to token-bucket or leaky-bucket`)
		}
	}
}

// readBucket reads one of Sentinel's buckets: paced, or holding the count and a burst.
func (d *draft) readBucket(paced bool, burst, queueing *field) {
	if paced {
		d.Algorithm = LeakyBucket
		d.readQueueing(queueing)
		return
	}
	d.Algorithm = TokenBucket
	d.Capacity = int64(math.Ceil(d.Count) + d.number(burst, 0))
	if d.Capacity > maxCapacity {
		d.fail(burst, "with the count, more than 1e12")
	}
}

func (d *draft) readQueueing(f *field) {
	d.MaxQueueing = d.duration(f, d.format.queueingMs, time.Millisecond)
}

func (d *draft) readWarmUp() { d.WarmUp = d.duration(warmUpField, defaultWarmUpSec, time.Second) }

func (d *draft) readStrategy(from *field) {
	d.Strategy, d.strategyFrom = Strategy(d.code(from)), from
	if d.Strategy == Direct {
		d.ignore(refResourceField)
		return
	}
	if name, ok := d.requiredName(refResourceField, ": the strategy needs it"); ok {
		d.RefResource, d.reference = name, d.canonicalResource(refResourceField, name)
		if d.Strategy == Entrance {
			d.reference = name // an entrance is matched as written
		}
	}
}

// settleStrategy checks a Related rule against the rest of its fields.
func (d *draft) settleStrategy() {
	if d.Strategy != Related {
		return
	}
	switch {
	case d.Algorithm == LeakyBucket:
		d.warn(d.strategyFrom, `a paced rule paces its own resource and ignores "refResource", as in Sentinel`)
		fallthrough
	case d.reference == d.canonical && !d.Regex:
		d.Strategy, d.RefResource, d.reference = Direct, "", ""
	case d.Key != "":
		d.fail(d.strategyFrom, `1 (a related resource) cannot be combined with "key"`)
	case d.Cluster.Enabled:
		d.fail(d.strategyFrom, `1 (a related resource) cannot be combined with "clusterMode"`)
	}
}

var (
	inertClusterFields = append(named("flowId", "sampleCount", "windowIntervalMs", "acquireRefuseStrategy",
		"clientOfflineTime", "resourceTimeout", "resourceTimeoutStrategy"), strategyField)

	clusterConfig = &vocabulary{
		name:   "clusterConfig",
		fields: append([]*field{thresholdTypeField, fallbackLocalField}, inertClusterFields...),
		open:   true,
	}
)

func (d *draft) readCluster() {
	if !d.boolean(clusterModeField, false) {
		d.ignore(clusterField, fallbackField)
		return
	}
	d.Cluster = Cluster{Enabled: true, HasFallbackCount: d.has(fallbackField), FallbackCount: d.number(fallbackField, 0)}
	if holder := d.take(clusterField); holder != nil {
		if config := d.nested(holder, &holder.Value); config != nil {
			d.Cluster.PerInstance = config.code(thresholdTypeField) == 0
			d.Cluster.FailOpen = !config.boolean(fallbackLocalField, true)
			config.ignore(inertClusterFields...)
			config.refuseUnread(clusterConfig)
		}
	}
	switch {
	case d.Grade == Concurrency:
		d.fail(clusterModeField, "a limit on calls in flight (concurrency) cannot be shared by a cluster")
	case d.WarmUp != 0:
		d.fail(clusterModeField, "a rule with warm-up cannot be shared by a cluster")
	case d.Cluster.FailOpen && d.Cluster.HasFallbackCount:
		d.fail(fallbackField, `contradicts "fallbackToLocalWhenFail": false, which admits every call while Redis is away`)
	}
}
