package redisstore

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/internal/redistest"
)

// A bench runs the script in a real Redis on one key, with a clock that the test sets.
type bench struct {
	t      *testing.T
	client *redis.Client
	key    string
	now    int64 // Unix nanoseconds, in whole microseconds
	digest string
}

func newBench(t *testing.T, server *redistest.Server) *bench {
	t.Helper()
	source := algorithmsLua + generalLua + strings.Replace(takeLua, "redisCall('TIME')", "{ 0, ARGV[2] }", 1)
	digest, err := server.Admin().ScriptLoad(t.Context(), newScript(source).source).Result()
	if err != nil {
		t.Fatal(err)
	}
	return &bench{t: t, client: server.Admin(), key: t.Name(), now: 1_800_000_000 * int64(time.Second), digest: digest}
}

// version returns a term that enforces spec, which comes into force now.
func (b *bench) version(spec engine.Spec) term {
	r := rule{SharedRule: new(engine.SharedRule)}
	return term{key: b.key, plan: &plan{since: b.now}, limit: r.total(spec, 1), action: refuses | charges, cost: 1}
}

func (b *bench) wait(d time.Duration) { b.now += int64(d) }

// run sends n copies of a call in one batch.
func (b *bench) run(n int, t term) []*call {
	b.t.Helper()
	calls := make([]*call, n)
	for i := range calls {
		calls[i] = &call{terms: []term{t}, began: b.now}
	}
	r := newPlanner(false).plan(calls)[0]
	reply, err := b.client.EvalSha(b.t.Context(), b.digest, r.keys, r.encode(b.now), b.now/1000).Text()
	if err == nil {
		err = r.decode([]byte(reply))
	}
	if err != nil {
		b.t.Fatal(err)
	}
	// Redis expires keys by its own clock, which the test's leaves behind.
	b.client.Persist(b.t.Context(), b.key)
	return calls
}

func (b *bench) admits(n int, t term) (admitted int) {
	b.t.Helper()
	for _, c := range b.run(n, t) {
		if c.admitted {
			admitted++
		}
	}
	return admitted
}

func (b *bench) want(want, n int, t term) {
	b.t.Helper()
	if got := b.admits(n, t); got != want {
		b.t.Fatalf("admitted %d of %d, want %d", got, n, want)
	}
}

func specOf(algorithm engine.Algorithm, count float64, interval time.Duration) engine.Spec {
	spec := engine.Spec{Algorithm: algorithm, Interval: interval}
	return spec.WithCount(count)
}

func TestScriptAgreesWithTheLocalEngine(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, b := rand.New(rand.NewPCG(seed, 0)), newBench(t, server)
			var table engine.Table
			var quota *engine.Quota
			var current term
			var history []string
			charged := false
			seen := map[engine.Spec]bool{}
			for step := range 250 {
				repeats, asked := 1+random.IntN(3), current
				if step == 0 || random.IntN(40) == 0 {
					// A version that comes back resumes its own entry, which the local engine has no need of.
					spec := randomSpec(random)
					for seen[spec] {
						spec = randomSpec(random)
					}
					seen[spec], history = true, append(history, fmt.Sprintf("%d: %+v", step, spec))
					quota = engine.NewQuota(spec, nil, 1, engine.Edition{Number: uint64(step), Since: b.now})
					current = b.version(spec)
					asked, asked.action, charged = current, 0, false
				} else {
					spec := current.limit.spec
					gaps := [...]float64{0, 0.3, 1, 3, spec.Count / 3}[random.IntN(5)] * random.Float64()
					b.wait(time.Duration(gaps * float64(spec.Interval) / spec.Count).Truncate(time.Microsecond))
					if random.IntN(4) == 0 {
						asked.cost += random.Int64N(current.limit.size)
					}
					if charged { // Nobody waits for a quota that is unused.
						asked.waited = time.Duration(random.IntN(2)*random.IntN(200)) * time.Millisecond
					}
				}

				for _, c := range b.run(repeats, asked) {
					// Id 0 gives the engine's finest slices, which are Redis's for every key.
					cell, got := table.Cell(0, quota, quota.Base(), b.now), c.terms[0]
					due := cell.Due(b.now, 0, asked.cost)
					if due <= b.now && asked.action != 0 {
						cell.ChargeWaiter(b.now, b.now-int64(asked.waited), asked.cost)
						charged = true
					}
					remaining, _ := cell.Remaining(b.now)
					retry := time.Duration(due - b.now)
					if got.answer.fit != (due <= b.now) || got.answer.remaining+got.later != remaining ||
						!got.answer.fit && (got.answer.retry-retry).Abs() > 5*time.Microsecond {
						t.Fatalf("step %d, cost %d: Redis says %+v; the engine says remaining %d, retry %v\n%s",
							step, asked.cost, got.answer, remaining, retry, strings.Join(history, "\n"))
					}
				}
			}
		})
	}
}

func randomSpec(random *rand.Rand) engine.Spec {
	counts := []float64{0.5, 1, 2.5, 5, 8, 100, 125, 1000}
	intervals := []time.Duration{time.Second, 3 * time.Second, time.Minute, 30 * 24 * time.Hour}
	spec := specOf(engine.Algorithm(random.IntN(4)), counts[random.IntN(len(counts))], intervals[random.IntN(len(intervals))])
	if spec.Algorithm == engine.TokenBucket {
		spec.Capacity += random.Int64N(10)
	}
	return spec
}

func TestSlidingWindowIsNeverOverAndSustainsItsCount(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, count := range []int{17, 100, 1000} {
		t.Run(fmt.Sprint(count), func(t *testing.T) {
			b := newBench(t, server)
			rule := b.version(specOf(engine.SlidingWindow, float64(count), time.Second))
			var times []int64
			for end := b.now + int64(5*time.Second); b.now < end; b.wait(4 * time.Millisecond) {
				for range b.admits(1+count/100, rule) {
					times = append(times, b.now)
				}
			}
			for i := count; i < len(times); i++ {
				if apart := time.Duration(times[i] - times[i-count]); apart < time.Second {
					t.Fatalf("%d calls within %v", count+1, apart)
				}
			}
			if len(times) < 5*count*98/100 {
				t.Errorf("admitted %d in 5 s", len(times))
			}
		})
	}
}

func TestBusyWindowWrittenInPlaceAgreesWithTheLocalEngine(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	b := newBench(t, server)
	spec := specOf(engine.SlidingWindow, 900, time.Second)
	rule := b.version(spec)
	var cell engine.Cell
	cell.Follow(engine.NewLimit(spec, engine.Edition{Since: b.now}))
	for step := range 1500 {
		b.wait(2 * time.Millisecond)
		for _, c := range b.run(1+step%3, rule) {
			fits := cell.Take(b.now, 1) <= b.now
			if remaining, _ := cell.Remaining(b.now); c.admitted != fits || c.terms[0].answer.remaining+c.terms[0].later != remaining {
				t.Fatalf("step %d: Redis says %+v; the engine says %v, remaining %d", step, c.terms[0].answer, fits, remaining)
			}
		}
	}
	if !strings.Contains(server.Admin().Info(t.Context(), "commandstats").Val(), "cmdstat_setrange") {
		t.Error("nothing was written in place")
	}
}

func TestVersionsThatDisagreeSeeEachOthersCalls(t *testing.T) {
	t.Parallel()
	b := newBench(t, redistest.Start(t))
	short := b.version(specOf(engine.SlidingWindow, 10, time.Second))
	long := b.version(specOf(engine.SlidingWindow, 100, time.Minute))
	b.want(10, 20, short)
	b.want(90, 200, long)
	b.want(0, 1, short)
	// The short window forgets those calls, and the long one must not.
	b.wait(2 * time.Second)
	b.want(10, 20, short)
	b.want(0, 1, long)
	b.wait(59 * time.Second)
	b.want(90, 200, long)
}

func TestManyEditsKeepTheValueSmall(t *testing.T) {
	t.Parallel()
	b := newBench(t, redistest.Start(t))
	for count := range 50 {
		b.wait(time.Millisecond)
		b.want(1, 5, b.version(specOf(engine.FixedWindow, float64(count+1), time.Hour)))
	}
	if size := b.client.StrLen(t.Context(), b.key).Val(); size > 500 {
		t.Errorf("the value has %d bytes", size)
	}
}

func TestClockStepBackNeitherLocksOutNorRefills(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for algorithm, burst := range []int{10, 10, 10, 1} {
		t.Run(fmt.Sprint(algorithm), func(t *testing.T) {
			b := newBench(t, server)
			rule := b.version(specOf(engine.Algorithm(algorithm), 10, time.Second))
			b.want(burst, 20, rule)
			b.wait(-time.Hour)
			b.want(0, 20, rule)
			b.wait(time.Second)
			b.want(burst, 20, rule)
		})
	}
}

func TestRefundRestoresWhatTheChargeTook(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for algorithm, left := range []int{9, 9, 9, 1} {
		t.Run(fmt.Sprint(algorithm), func(t *testing.T) {
			b := newBench(t, server)
			rule := b.version(specOf(engine.Algorithm(algorithm), 10, time.Hour))
			large := rule
			large.cost, large.action = 4, large.action|provisional
			charged := b.run(1, large)[0].terms[0]
			b.wait(time.Millisecond)
			if other := b.run(1, rule)[0].terms[0].answer; !other.provisional {
				t.Error("an answer that a refund may overturn is not marked")
			}
			charged.action = refunds
			b.run(1, charged)
			b.wait(time.Millisecond)
			b.want(left, 20, rule)
		})
	}
}

func TestRefundMintsNothingInABucketThatHasRefilled(t *testing.T) {
	t.Parallel()
	b := newBench(t, redistest.Start(t))
	rule := b.version(specOf(engine.TokenBucket, 10, time.Second))
	charged := b.run(1, rule)[0].terms[0]
	b.wait(200 * time.Millisecond)
	b.want(10, 20, rule)
	charged.action = refunds
	b.run(1, charged)
	b.want(0, 1, rule)
}

func TestValueOfAnotherFormatCountsAsAbsent(t *testing.T) {
	t.Parallel()
	b := newBench(t, redistest.Start(t))
	rule := b.version(specOf(engine.SlidingWindow, 3, time.Hour))
	b.want(3, 5, rule)
	value := b.client.Get(t.Context(), b.key).Val()
	if value[0] != 1 {
		t.Fatalf("the value starts with format %d", value[0])
	}
	for _, other := range []string{"", "text", "\x02" + value[1:], value[:len(value)-5]} {
		b.client.Set(t.Context(), b.key, other, 0)
		b.want(3, 5, rule)
	}
}

func TestAnExtensionKeepsUsageThatAnotherVersionCharged(t *testing.T) {
	t.Parallel()
	b := newBench(t, redistest.Start(t))
	short := b.version(specOf(engine.SlidingWindow, 10, time.Second))
	b.want(1, 1, short)
	b.wait(2 * time.Second)
	long := b.version(specOf(engine.SlidingWindow, 10, time.Hour))
	b.extend(long)
	b.want(6, 6, short)
	b.extend(long)
	b.wait(time.Minute)
	b.want(1, 1, short) // It drops the entries that nothing keeps.
	b.want(3, 9, long)
}

func TestAnEditInheritsFromTheVersionExtendedLast(t *testing.T) {
	t.Parallel()
	b := newBench(t, redistest.Start(t))
	current := b.version(specOf(engine.SlidingWindow, 10, time.Hour))
	b.want(6, 6, current)
	b.wait(time.Minute)
	b.extend(b.version(specOf(engine.SlidingWindow, 10, time.Second))) // by an instance that lags
	b.extend(current)
	b.want(3, 9, b.version(specOf(engine.SlidingWindow, 9, time.Hour)))
}

func (b *bench) extend(t term) {
	b.t.Helper()
	t.action = extends
	b.run(1, t)
}

func TestALimitOutlastsAnotherIfAnyUsageLapsesLater(t *testing.T) {
	const sliding, fixed, bucket, paced = engine.SlidingWindow, engine.FixedWindow, engine.TokenBucket, engine.LeakyBucket
	r := rule{SharedRule: new(engine.SharedRule)}
	of := func(algorithm engine.Algorithm, count float64, seconds time.Duration) *limit {
		return r.total(specOf(algorithm, count, seconds*time.Second), 1)
	}
	for edit, c := range map[string]struct {
		from, to *limit
		want     bool
	}{
		"a window's count is cut":    {of(sliding, 10, 10), of(sliding, 1, 10), false},
		"a window shrinks":           {of(sliding, 10, 10), of(sliding, 10, 7), false},
		"a window grows":             {of(sliding, 10, 10), of(sliding, 10, 11), true},
		"a fixed window shrinks":     {of(fixed, 10, 10), of(fixed, 10, 7), true},
		"a fixed window slides":      {of(fixed, 10, 10), of(sliding, 10, 10), true},
		"a bucket fills faster":      {of(bucket, 10, 10), of(bucket, 10, 5), false},
		"a bucket fills slower":      {of(bucket, 10, 10), of(bucket, 5, 10), true},
		"a bucket grows":             {of(bucket, 10, 10), of(bucket, 100, 10), true},
		"a pace is raised":           {of(paced, 1, 1), of(paced, 100, 1), false},
		"a pace is cut":              {of(paced, 100, 1), of(paced, 1, 1), true},
		"a rule is shut":             {of(bucket, 10, 10), of(bucket, 0, 10), false},
		"a rule is opened once more": {of(sliding, 0, 10), of(sliding, 10, 10), true},
	} {
		if got := c.to.outlasts(c.from); got != c.want {
			t.Errorf("%s: got %v", edit, got)
		}
	}
}
