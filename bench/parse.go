package main

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/ext/datasource"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// A loader takes documents, starting with no rules.
type loader interface {
	load(document []byte) error
	inForce() int
}

// parseRows time a document's way from bytes to rules in force. Both sides read
// the same bytes, in sentinel-golang's format.
func parseRows(s scale) []harness.Row {
	small, large := s.of(10_000), s.of(100_000)
	name := func(count int) string { return "Parse and apply " + harness.Thousands(count) + " rules" }
	return []harness.Row{{
		Name:    name(small),
		Figures: timed(harness.Times(1)),
		Ours:    ours(loading(small, false, newOurLoader)),
		Peers:   []harness.Contender{{Name: "sentinel-golang", Setup: loading(small, false, newSentinelLoader)}},
	}, {
		Name:    name(small) + ", as an edit of one",
		Figures: timed(harness.Times(1)),
		Ours:    ours(loading(small, true, newOurLoader)),
		Peers:   []harness.Contender{{Name: "sentinel-golang", Setup: loading(small, true, newSentinelLoader)}},
	}, {
		Name:    name(large),
		Figures: timed(harness.AtMostTimes(12)),
		Ours:    ours(loading(large, false, newOurLoader)),
		Peers:   []harness.Contender{{Name: "hotlimit, " + harness.Thousands(small) + " rules", Setup: loading(small, false, newOurLoader)}},
		Asides:  []harness.Contender{{Name: "sentinel-golang", Setup: loading(large, false, newSentinelLoader)}},
	}}
}

// loading times one load of count rules into a new loader. For an edit, the loader
// already has the same document but for one rule's count.
func loading(count int, edit bool, newLoader func(testing.TB) loader) func(testing.TB) harness.Run {
	return func(t testing.TB) harness.Run {
		written := ruleEach(numbered("/api/resource-%d", count), `"threshold":100,"controlBehavior":0,"statIntervalInMs":1000`)
		text := document(written...)
		return func(time.Duration) (samples []harness.Sample) {
			harness.Check(t, harness.Within(t.Context(), func(t testing.TB) {
				into := newLoader(t)
				if edit {
					harness.Check(t, into.load(bytes.Replace(text, []byte(":100,"), []byte(":200,"), 1)))
				}
				before, began := harness.Memory().Mallocs, time.Now()
				harness.Check(t, into.load(text))
				took := time.Since(began)
				samples = []harness.Sample{{Value: float64(took), Allocs: float64(harness.Memory().Mallocs - before)}}
				if got := into.inForce(); got != count {
					t.Fatalf("%d of %d rules are in force", got, count)
				}
			}))
			return samples
		}
	}
}

type ourLoader struct{ reg *registry.Registry }

func newOurLoader(t testing.TB) loader { return ourLoader{newRegistry(t, nil)} }

func (l ourLoader) load(document []byte) error {
	set, err := rules.Parse(document)
	if err != nil {
		return err
	}
	return l.reg.Apply(set)
}

func (l ourLoader) inForce() int { return len(l.reg.Status().Rules) }

type sentinelLoader struct{ handler datasource.PropertyHandler }

func newSentinelLoader(t testing.TB) loader {
	startSentinel(t)
	return sentinelLoader{datasource.NewFlowRulesHandler(datasource.FlowRuleJsonArrayParser)}
}

func (l sentinelLoader) load(document []byte) error { return l.handler.Handle(document) }
func (l sentinelLoader) inForce() int               { return len(flow.GetRules()) }

// An excess is a document past one of the parser's limits.
type excess struct {
	name  string
	cause string // what the error must mention
	write func() []byte
}

// refusalRows measure the refusal of documents past a limit. The memory is all
// that the parser allocates, which is more than it holds at any moment.
func refusalRows() (rows []harness.Row) {
	const mib = 1 << 20
	many := func(format string, count int, fields string) func() []byte {
		return func() []byte { return document(ruleEach(numbered(format, count), fields)...) }
	}
	for _, e := range []excess{
		{"17 MiB", "16 MiB", func() []byte { return bytes.Repeat([]byte(" "), 17*mib) }},
		{"15 MiB of `[`", "deep", func() []byte { return bytes.Repeat([]byte("["), 15*mib) }},
		{"15 MiB of `{},`", "100,000", func() []byte { return []byte("[" + strings.Repeat("{},", 5*mib) + "]") }},
		{"100,001 rules", "100,000", many("r%d", 100_001, ampleRate)},
		{"100,000 rules on one resource", "1,000", func() []byte {
			return document(numbered(rule(orders, `"count":%d`), 100_000)...)
		}},
		{"100,000 regex rules", "1,000", many("/api/%d/.*", 100_000, ampleRate+`,"regex":true`)},
		{"a name of 15 MiB", "1,024", func() []byte { return document(rule(strings.Repeat("n", 15*mib), ampleRate)) }},
		{"a long name after 13 MiB of overrides", "1,024", func() []byte {
			return afterOverrides(rule(strings.Repeat("n", 1025), ampleRate))
		}},
		{"1,001 rules on one resource after 13 MiB of overrides", "1,000", func() []byte {
			return afterOverrides(numbered(rule(orders, `"count":%d`), 1001)...)
		}},
	} {
		rows = append(rows, harness.Row{
			Name:      "Refusing a document, " + e.name,
			MaxRounds: 3,
			Figures: []harness.Figure{
				{Name: "time", Unit: harness.Nanoseconds, Target: harness.Target{harness.Under(float64(time.Second))}},
				{Name: "memory", Unit: harness.Bytes, Target: harness.Target{harness.Under(200e6)}},
			},
			Ours: ours(e.refusing),
		})
	}
	return rows
}

// afterOverrides returns a document that has the last rules after 1,400,000 overrides.
func afterOverrides(last ...string) []byte {
	overrides := `"overrides":{` + strings.Join(numbered(`"%x":1`, 200_000), ",") + "}"
	return document(append(ruleEach(numbered("r%d", 7), ampleRate, perUser, overrides), last...)...)
}

func (e excess) refusing(t testing.TB) harness.Run {
	text := e.write()
	return func(time.Duration) []harness.Sample {
		before, began := harness.Memory().TotalAlloc, time.Now()
		_, err := rules.Parse(text)
		samples := harness.Readings(float64(time.Since(began)), float64(harness.Memory().TotalAlloc-before))
		if err == nil || !strings.Contains(err.Error(), e.cause) {
			t.Fatalf("want an error that mentions %q, got %.200v", e.cause, err)
		}
		return samples
	}
}
