package main

import (
	"context"
	"testing"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/registry"
)

func rateAlgorithms() []variant {
	return append(bucketAndDefault(),
		variant{"fixed window", `"algorithm":"fixed-window"`},
		variant{"leaky bucket", `"algorithm":"leaky-bucket"`},
		variant{"warm-up", `"controlBehavior":1`},
		variant{"paced warm-up", `"controlBehavior":3`},
	)
}

// algorithmShapes use Acquire, since a paced rule may ask even a caller within its count to wait.
func algorithmShapes() (shapes []shape) {
	for _, algorithm := range append(rateAlgorithms(), variant{"concurrency", `"grade":0`}, variant{"shadow", `"shadow":true`}) {
		shapes = append(shapes, shape{
			name:  algorithm.name + ", a large count",
			rule:  rule(orders, ampleRate, algorithm.fields),
			calls: direct(func(reg *registry.Registry, _ int) bool { return acquire(reg, orders) }),
		})
	}
	return shapes
}

// smallCountRows time counts that calls come close to. To be admitted at full
// speed under one, the calls go round many resources with a short interval.
func smallCountRows() (rows []harness.Row) {
	names := numbered("/api/resource-%d", 4096)
	for _, algorithm := range rateAlgorithms() {
		rows = append(rows, oneAndAll(len(names), harness.AllAdmitted, func(load harness.Load) harness.Row {
			return harness.Row{
				Name:    "Algorithm, " + algorithm.name + ", 100 a millisecond on each of 4,096 resources",
				Figures: timed(harness.NoAllocs),
				Ours: oursCalling(load, func(t testing.TB) harness.Call {
					reg := guarding(t, ruleEach(names, `"count":100,"intervalSec":0.001`, algorithm.fields))
					return func(i int) bool { return acquire(reg, names[i]) }
				}),
			}
		})...)
		rows = append(rows, oneAndAll(1, harness.HeldTo(10), func(load harness.Load) harness.Row {
			return harness.Row{
				Name:    "Algorithm, " + algorithm.name + ", a flood at 10 a second",
				Figures: timed(harness.NoAllocs),
				Ours: oursCalling(load, func(t testing.TB) harness.Call {
					reg := guarding(t, []string{rule(orders, `"count":10`, algorithm.fields)})
					return func(int) bool { return reg.Allow(orders) }
				}),
			}
		})...)
	}
	return rows
}

// callShapes are the verbs, and what a call can say about itself.
func callShapes() []shape {
	ctx, plain := context.Background(), rule(orders, ampleRate)
	apps := numbered("app-%d", clientCount)
	return []shape{
		{name: "Allow with a cost", rule: rule(orders, `"count":1e11`), calls: direct(func(reg *registry.Registry, _ int) bool {
			return reg.Allow(orders, registry.Cost(3))
		})},
		{name: "Wait", rule: plain, calls: direct(func(reg *registry.Registry, _ int) bool {
			permit, err := reg.Wait(ctx, orders)
			permit.Release()
			return err == nil
		})},
		{name: "Do", rule: plain, calls: direct(func(reg *registry.Registry, _ int) bool {
			return reg.Do(ctx, orders, func(context.Context) error { return nil }) == nil
		})},
		{name: "other callers", rule: rule(orders, ampleRate, `"limitApp":"other"`), calls: direct(func(reg *registry.Registry, i int) bool {
			return reg.Allow(orders, registry.Origin(apps[i]))
		})},
		{name: "a related resource", rule: rule(orders, ampleRate, `"strategy":1,"refResource":"pay"`), calls: direct(func(reg *registry.Registry, _ int) bool {
			return reg.Allow(orders)
		})},
		{name: "an entrance", rule: rule(orders, ampleRate, `"strategy":2,"refResource":"web"`), calls: direct(func(reg *registry.Registry, _ int) bool {
			return reg.Allow(orders, registry.Entrance("web"))
		})},
	}
}
