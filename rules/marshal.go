package rules

import (
	"encoding/json"
	"time"
)

// written is a rule in our own format. It leaves out defaults, but for the
// ones that Java Sentinel's documents always spell out.
type written struct {
	ID                string             `json:"id,omitzero"`
	Resource          string             `json:"resource"`
	Regex             bool               `json:"regex,omitzero"`
	LimitApp          string             `json:"limitApp"`
	Count             float64            `json:"count"`
	Grade             Grade              `json:"grade"`
	IntervalSec       float64            `json:"intervalSec,omitzero"`
	Algorithm         Algorithm          `json:"algorithm,omitzero"`
	Capacity          int64              `json:"capacity,omitzero"`
	ControlBehavior   int                `json:"controlBehavior,omitzero"`
	WarmUpPeriodSec   float64            `json:"warmUpPeriodSec,omitzero"`
	MaxQueueingTimeMs *int64             `json:"maxQueueingTimeMs,omitzero"`
	Strategy          Strategy           `json:"strategy,omitzero"`
	RefResource       string             `json:"refResource,omitzero"`
	Key               string             `json:"key,omitzero"`
	Overrides         map[string]float64 `json:"overrides,omitzero"`
	SkipMissingKey    bool               `json:"skipMissingKey,omitzero"`
	MaxKeys           int                `json:"maxKeys,omitzero"`
	Shadow            bool               `json:"shadow,omitzero"`
	ClusterMode       bool               `json:"clusterMode,omitzero"`
	ClusterConfig     *writtenCluster    `json:"clusterConfig,omitzero"`
	FallbackCount     *float64           `json:"fallbackCount,omitzero"`
}

type writtenCluster struct {
	ThresholdType           int  `json:"thresholdType"`
	FallbackToLocalWhenFail bool `json:"fallbackToLocalWhenFail"`
}

// MarshalJSON returns the rules as one array in our own format, which [Parse] reads as the same rules.
func (s *Set) MarshalJSON() ([]byte, error) {
	all := make([]written, s.Len())
	for i := range all {
		all[i] = s.At(i).written()
	}
	return json.Marshal(all)
}

// MarshalJSON returns the rule in our own format.
func (r Rule) MarshalJSON() ([]byte, error) { return json.Marshal(r.written()) }

func (r *Rule) written() written {
	w := written{
		ID: r.ID, Resource: r.Resource, Regex: r.Regex, LimitApp: r.LimitApp, Count: r.Count, Grade: r.Grade,
		Strategy: r.Strategy, RefResource: r.RefResource, Key: r.Key, Overrides: r.Overrides.counts,
		SkipMissingKey: r.SkipMissingKey, Shadow: r.Shadow, ClusterMode: r.Cluster.Enabled,
	}
	if r.Interval != time.Second {
		w.IntervalSec = inSeconds(r.Interval)
	}
	if r.Algorithm == LeakyBucket {
		w.ControlBehavior, w.MaxQueueingTimeMs = behaviorPace, new(r.MaxQueueing.Milliseconds())
	} else if r.Algorithm != SlidingWindow {
		w.Algorithm = r.Algorithm
	}
	if !r.hasDefaultCapacity() {
		w.Capacity = r.Capacity
	}
	if r.WarmUp != 0 {
		w.ControlBehavior |= behaviorWarmUp
		w.WarmUpPeriodSec = inSeconds(r.WarmUp)
	}
	if r.MaxKeys != defaultMaxKeys {
		w.MaxKeys = r.MaxKeys
	}
	if r.Cluster.PerInstance || r.Cluster.FailOpen {
		w.ClusterConfig = &writtenCluster{ThresholdType: 1, FallbackToLocalWhenFail: !r.Cluster.FailOpen}
		if r.Cluster.PerInstance {
			w.ClusterConfig.ThresholdType = 0
		}
	}
	if r.Cluster.HasFallbackCount {
		w.FallbackCount = new(r.Cluster.FallbackCount)
	}
	return w
}
