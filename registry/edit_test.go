package registry_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

func TestAnEditMintsNoQuota(t *testing.T) {
	for _, key := range []string{"", `,"key":"user"`, `,"regex":true`} {
		rule := func(fields string) string { return `{"resource":"a",` + fields + key + `}` }
		for name, tc := range map[string]struct {
			before, after string
			want          int
		}{
			"count raised":   {`"count":5,"intervalSec":60`, `"count":10,"intervalSec":60`, 5},
			"count cut":      {`"count":9,"intervalSec":60`, `"count":3,"intervalSec":60`, 0},
			"interval":       {`"count":6`, `"count":6,"intervalSec":60`, 1},
			"algorithm":      {`"count":7`, `"count":70,"algorithm":"token-bucket"`, 2},
			"capacity":       {`"count":7,"algorithm":"token-bucket"`, `"count":7,"algorithm":"token-bucket","capacity":70`, 2},
			"id":             {`"count":5,"id":1`, `"count":5,"id":2`, 0},
			"to cluster":     {`"count":6`, `"count":6,"clusterMode":true`, 1},
			"shadow to real": {`"count":6,"shadow":true`, `"count":6`, 1},
		} {
			onFakeClock(t, name+key, rule(tc.before), func(r *rig) {
				r.admits(5, 5, "a", user("A"))
				r.edit(rule(tc.after))
				r.admits(tc.want, 20, "a", user("A"))
			})
		}
	}
	onFakeClock(t, "reordering and respelling", `[{"resource":"/u/{id}","count":3},{"resource":"/u/{id}","count":5,"intervalSec":60}]`, func(r *rig) {
		r.admits(3, 9, "/u/1")
		r.edit(`[{"resource":"/u/:n","count":5,"intervalSec":60},{"resource":"/u/:n/","count":3}]`)
		r.admits(0, 9, "/u/1")
		time.Sleep(time.Second)
		r.admits(2, 9, "/u/1")
	})
	onFakeClock(t, "a quiet key through many edits and sweeps", `{"resource":"a","count":5,"key":"user"}`, func(r *rig) {
		r.admits(5, 5, "a", user("A"))
		for edit := range 200 {
			r.edit(fmt.Sprintf(`{"resource":"a","count":5,"key":"user","intervalSec":%d}`, 60+edit%2))
			time.Sleep(200 * time.Millisecond)
		}
		r.admits(0, 5, "a", user("A"))
	})
	onFakeClock(t, "a sibling comes and goes", `{"resource":"a","count":100,"intervalSec":60}`, func(r *rig) {
		r.admits(100, 100, "a")
		r.edit(`[{"resource":"a","count":100,"intervalSec":60},{"resource":"a","count":60,"intervalSec":60,"algorithm":"token-bucket","capacity":1000}]`)
		time.Sleep(30 * time.Second)
		r.admits(0, 100, "a")
		r.edit(`{"resource":"a","count":100,"intervalSec":60}`)
		r.admits(0, 100, "a")
	})
	onFakeClock(t, "warm-up", `{"resource":"a","count":100,"controlBehavior":1}`, func(r *rig) {
		for range 12 {
			r.count(200, "a")
			time.Sleep(time.Second)
		}
		r.edit(`{"resource":"a","count":90,"controlBehavior":1,"warmUpPeriodSec":20}`)
		r.admits(90, 200, "a")
	})
}

func TestUndoingAnEditMintsNoQuota(t *testing.T) {
	for _, key := range []string{"", `,"key":"user"`} {
		for _, algorithm := range rateAlgorithms[:3] {
			hourly := fmt.Sprintf(`{"resource":"a","count":100,"intervalSec":3600,"algorithm":%q%s}`, algorithm, key)
			onFakeClock(t, "a kill switch on "+algorithm+key, hourly, func(r *rig) {
				r.admits(60, 60, "a", user("A"))
				r.edit(`{"resource":"a","count":0` + key + `}`)
				r.admits(0, 5, "a", user("A"))
				time.Sleep(10 * time.Second)
				r.edit(hourly)
				r.admits(40, 200, "a", user("A"))
			})
		}
		bucket := func(capacity int) string {
			return fmt.Sprintf(`{"resource":"a","count":10,"algorithm":"token-bucket","capacity":%d%s}`, capacity, key)
		}
		onFakeClock(t, "a cut of capacity"+key, bucket(1000), func(r *rig) {
			r.admits(1000, 1000, "a", user("A"))
			r.edit(bucket(10))
			time.Sleep(10 * time.Second)
			r.edit(bucket(1000))
			r.admits(10, 1000, "a", user("A"))
		})
	}
}

func TestANewAlgorithmCausesNoBlackout(t *testing.T) {
	const bucket = `{"resource":"a","count":100,"algorithm":"token-bucket"}`
	onFakeClock(t, "a daily sliding window", bucket, func(r *rig) {
		r.admits(30, 30, "a")
		r.edit(`{"resource":"a","count":1000,"intervalSec":86400}`)
		r.admits(70, 2000, "a")
		time.Sleep(time.Second)
		r.admits(900, 2000, "a")
	})
	onFakeClock(t, "a daily fixed window", bucket, func(r *rig) {
		r.admits(30, 30, "a")
		r.edit(`{"resource":"a","count":1000,"intervalSec":86400,"algorithm":"fixed-window"}`)
		r.admits(970, 2000, "a")
	})
	onFakeClock(t, "under warm-up", `{"resource":"a","count":100,"controlBehavior":1}`, func(r *rig) {
		r.admits(3, 3, "a")
		r.edit(`{"resource":"a","count":100,"controlBehavior":1,"algorithm":"fixed-window"}`)
		r.admits(30, 200, "a")
	})
}

func TestAnEditTakesEffectAtOnce(t *testing.T) {
	for _, algorithm := range rateAlgorithms[:3] {
		rule := func(count int) string {
			return fmt.Sprintf(`{"resource":"a","count":%d,"intervalSec":60,"algorithm":%q}`, count, algorithm)
		}
		onFakeClock(t, algorithm, rule(5), func(r *rig) {
			r.admits(5, 20, "a")
			r.edit(rule(10))
			time.Sleep(time.Minute)
			r.admits(10, 20, "a")
			r.edit(`[]`)
			r.admits(20, 20, "a")
		})
	}
	onFakeClock(t, "a bucket that refused all", `{"resource":"a","count":0,"algorithm":"token-bucket","capacity":1}`, func(r *rig) {
		r.admits(0, 3, "a")
		r.edit(`{"resource":"a","count":10,"algorithm":"token-bucket","capacity":1}`)
		time.Sleep(time.Second)
		r.admits(1, 2, "a")
	})
	onFakeClock(t, "a rule that was never called", `[{"resource":"a","count":1,"key":"user"},{"resource":"b","count":1}]`, func(r *rig) {
		r.admits(1, 2, "b")
		r.edit(`[{"resource":"a","count":2,"key":"user"},{"resource":"b","count":2}]`)
		r.edit(`[{"resource":"b","count":2}]`)
		r.admits(1, 2, "b")
		r.admits(9, 9, "a")
	})
	onFakeClock(t, "overrides", `{"resource":"a","count":5,"key":"user","overrides":{"1":10}}`, func(r *rig) {
		r.admits(10, 20, "a", user("1"))
		r.admits(5, 20, "a", user("2"))
		r.edit(`{"resource":"a","count":5,"key":"user","overrides":{"1":12,"2":0}}`)
		r.admits(2, 20, "a", user("1"))
		time.Sleep(time.Second)
		r.refuses(registry.OverLimit, "a", user("2"))
		r.edit(`{"resource":"a","count":5,"key":"user"}`)
		r.admits(5, 20, "a", user("1"))
	})
}
