package redisstore_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
)

const perMinute = `{"resource":"r","count":10,"intervalSec":60,"key":"user"}`

// awaitLastingKeys waits until Redis has n quotas, and each lasts over a day.
func awaitLastingKeys(t *testing.T, server *redistest.Server, n int) {
	t.Helper()
	expiresSoon := func(key string) bool { return server.Admin().TTL(t.Context(), key).Val() < 24*time.Hour }
	testenv.Eventually(t, patience, fmt.Sprint(n, " keys that last"), func() bool {
		keys := server.Admin().Keys(t.Context(), "*|*:{*").Val()
		return len(keys) == n && !slices.ContainsFunc(keys, expiresSoon)
	})
}

func TestLongerIntervalOutlivesTheOldExpiry(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	in := join(t, clustered(cluster), `{"resource":"r","count":1,"intervalSec":10,"key":"user"},{"resource":"plain","count":1,"intervalSec":10}`)
	for u := range 20 {
		in.want(1, 1, "r", user(fmt.Sprint(u)))
	}
	in.want(1, 1, "plain")
	in.push(`{"resource":"r","count":1,"intervalSec":3600,"key":"user"},{"resource":"plain","count":1,"intervalSec":3600}`)
	testenv.Eventually(t, patience, "21 keys that last an hour", func() bool {
		lasting := 0
		for _, master := range cluster {
			for _, key := range master.Admin().Keys(t.Context(), "*").Val() {
				if master.Admin().TTL(t.Context(), key).Val() > 59*time.Minute {
					lasting++
				}
			}
		}
		return lasting == 21
	})
}

func TestKeyOutlivesTheLongestOfTwoLengthenedIntervals(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), `{"resource":"r","count":1,"intervalSec":20,"key":"user"},{"resource":"r","count":1,"intervalSec":10,"key":"user"}`)
	in.want(1, 1, "r", user("A"))
	key := server.Admin().Keys(t.Context(), "*|*:{*").Val()[0]
	in.push(`{"resource":"r","count":1,"intervalSec":3600,"key":"user"},{"resource":"r","count":1,"intervalSec":60,"key":"user"}`)
	testenv.Eventually(t, patience/4, "a key that lasts an hour", func() bool { return server.Admin().TTL(t.Context(), key).Val() > 59*time.Minute })
}

func TestUsageReportedAfterAnotherInstanceExtendedTheKeysLastsToo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := faultproxy.New(t, server.Addr())
	proxy.Cut()
	first, late := join(t, single(server.Addr()), perMinute), join(t, single(proxy.Addr()), perMinute)
	late.awaitFallback()
	late.want(6, 6, "r", user("A"))
	late.push(monthly(sliding, 10, perUser))
	first.push(monthly(sliding, 10, perUser))
	testenv.Eventually(t, patience, "the first instance's scan", func() bool {
		return len(server.Admin().Keys(t.Context(), "*scans*").Val()) > 0
	})

	proxy.Heal()
	awaitLastingKeys(t, server, 1)
	first.want(4, 20, "r", user("A"))
}

func TestKeyWrittenByAnInstanceThatGotTheEditLateLastsToo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	first, late := join(t, single(server.Addr()), perMinute), join(t, single(server.Addr()), perMinute)
	first.want(1, 1, "r", user("scanned"))
	first.push(monthly(sliding, 10, perUser))
	awaitLastingKeys(t, server, 1)

	late.want(6, 6, "r", user("A"))
	late.push(monthly(sliding, 10, perUser))
	awaitLastingKeys(t, server, 2)
	first.want(4, 20, "r", user("A"))
}

func TestKeyWrittenByACallInFlightDuringTheEditLastsToo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	hook := newHoldingHook(t, func(cmd redis.Cmder) bool {
		return cmd.Name() == "evalsha" && !strings.Contains(cmd.String(), "{instances}")
	})
	in := join(t, hook.on(single(server.Addr())), perMinute)
	in.want(1, 1, "r", user("scanned"))
	hook.armed.Store(true)
	answered := make(chan bool, 1)
	go func() { answered <- in.Allow("r", user("A")) }()
	<-hook.held
	in.push(monthly(sliding, 10, perUser))
	awaitLastingKeys(t, server, 1)

	hook.release()
	if !<-answered {
		t.Fatal("the call was refused")
	}
	awaitLastingKeys(t, server, 2)
}

func TestAnIdleKeyKeepsItsUsageForWhoeverLearnsOfTheEditLater(t *testing.T) {
	t.Parallel()
	const interval = 3 * time.Second
	for _, algorithm := range []string{sliding, bucket} {
		t.Run(algorithm, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			dial, after := single(server.Addr()), monthly(algorithm, 10, perUser)
			before := fmt.Sprintf(`{"resource":"r","count":10,"intervalSec":%v,"key":"user","algorithm":%q}`, interval.Seconds(), algorithm)
			first, late := join(t, dial, before), join(t, dial, before)
			for _, name := range []string{"of the first", "of the late one", "of the new one", "after two edits"} {
				first.want(1, 1, "r", user(name), registry.Cost(10))
			}
			recovered := time.After(interval)
			first.push(after)
			awaitLastingKeys(t, server, 4)
			<-recovered // by Redis's clock, under the old rule

			// A bucket earns a little before the edit.
			refuses := func(in instance, name string) { t.Helper(); in.want(0, 1, "r", user(name), registry.Cost(10)) }
			refuses(first, "of the first")
			late.push(after)
			refuses(late, "of the late one")
			refuses(join(t, dial, after), "of the new one")
			first.push(monthly(algorithm, 10, perUser, `,"overrides":{"another":5}`))
			refuses(first, "after two edits")
		})
	}
}

func TestAnIdleKeyEarnsAtEachRateFromItsOwnEdit(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), `{"resource":"r","count":10,"intervalSec":600,"key":"user","algorithm":"token-bucket"}`)
	in.want(10, 10, "r", user("A"))
	in.push(monthly(bucket, 10, perUser))
	awaitLastingKeys(t, server, 1)
	time.Sleep(2 * time.Second)
	raised := time.Now()
	in.push(monthly(bucket, 10*2592000, perUser)) // 10 a second
	remaining := in.Decide(t.Context(), registry.Call{Resource: "r", Keys: keyValue("A")}).Remaining
	if earned := int64(10 * time.Since(raised).Seconds()); remaining > earned {
		t.Errorf("%d calls remain, and %d were earned since the raise", remaining, earned)
	}
}

// A keyValue is a call's only key.
type keyValue string

func (v keyValue) Key(string) string { return string(v) }

func TestAnOverriddenKeyIsExtendedUnderItsOwnLimit(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]string{"by key": "", "by key and name": `,"regex":true`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			rest := perUser + `,"overrides":{"vip":1000}` + more
			in := join(t, single(server.Addr()), `{"resource":"r","count":10,"intervalSec":86400,"algorithm":"token-bucket"`+rest+`}`)
			in.want(1, 1, "r", user("vip"), registry.Cost(600))
			in.want(6, 6, "r", user("A"))
			in.push(monthly(bucket, 10, rest))
			awaitLastingKeys(t, server, 2)
			in.want(4, 9, "r", user("vip"), registry.Cost(100))
			in.want(4, 9, "r", user("A"))
		})
	}
}

func TestAnExtendedKeyOutlastsACallUnderTheOldRule(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	first, stale := join(t, single(server.Addr()), perMinute), join(t, single(server.Addr()), perMinute)
	first.want(5, 5, "r", user("A"))
	first.push(monthly(sliding, 10, perUser))
	awaitLastingKeys(t, server, 1)
	stale.want(1, 1, "r", user("A"))
	awaitLastingKeys(t, server, 1)
	first.want(4, 9, "r", user("A"))
}

func TestASiblingKeepsItsOwnUsageAfterAnotherWasExtended(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const perSecond = `{"resource":"r","count":100,"intervalSec":1,"key":"user"},`
	in := join(t, single(server.Addr()), perSecond+monthly(sliding, 50, perUser))
	in.want(30, 30, "r", user("A"))
	time.Sleep(time.Second)
	in.push(`{"resource":"r","count":100,"intervalSec":60,"key":"user"},` + monthly(sliding, 50, perUser))
	testenv.Eventually(t, patience, "a finished scan", func() bool {
		keys := server.Admin().Keys(t.Context(), "*scans:*").Val()
		return len(keys) == 1 && server.Admin().HExists(t.Context(), keys[0], "finished").Val()
	})
	in.push(monthly(sliding, 40, perUser))
	in.want(10, 50, "r", user("A"))
}

func TestAnAddedLongerSiblingIsExtended(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), perMinute)
	in.want(6, 6, "r", user("A"))
	in.push(`{"resource":"r","count":10,"intervalSec":30,"key":"user"},` + monthly(sliding, 10, perUser))
	awaitLastingKeys(t, server, 1)
}

func TestOneScanServesAllTheRulesOfAnEdit(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	document := func(seconds int) string {
		return fmt.Sprintf(`{"resource":"a","count":1,"intervalSec":%[1]d,"key":"user"},{"resource":"b","count":1,"intervalSec":%[1]d,"key":"user"}`, seconds)
	}
	in := join(t, single(server.Addr()), document(60))
	in.want(1, 1, "a", user("A"))
	in.want(1, 1, "b", user("A"))
	in.push(document(2592000))
	awaitLastingKeys(t, server, 2)
	if stats := server.Admin().Info(t.Context(), "commandstats").Val(); !strings.Contains(stats, "cmdstat_scan:calls=1,") {
		t.Errorf("want one SCAN in:\n%s", stats)
	}
}

func TestARefusedScanIsTriedAgain(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), perMinute)
	in.want(1, 1, "r", user("A"))
	server.Admin().Do(t.Context(), "acl", "setuser", "default", "-scan")
	in.push(monthly(sliding, 10, perUser))
	testenv.Eventually(t, patience, "a refused scan", func() bool {
		return strings.Contains(server.Admin().Info(t.Context(), "errorstats").Val(), "NOPERM")
	})
	server.Admin().Do(t.Context(), "acl", "setuser", "default", "+scan")
	awaitLastingKeys(t, server, 1)
}

func TestAnotherInstanceScansWhenTheScannerStops(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	hook := newHoldingHook(t, func(cmd redis.Cmder) bool { return cmd.Name() == "scan" })
	hook.armed.Store(true)
	scanner := join(t, hook.on(single(server.Addr())), perMinute)
	// The other has the edit first, so that the scan would do for it, but cannot ask before.
	asking := newHoldingHook(t, func(cmd redis.Cmder) bool { return strings.Contains(cmd.String(), "scans:") })
	asking.armed.Store(true)
	other := join(t, asking.on(single(server.Addr())), perMinute)
	other.want(1, 1, "r", user("A"))
	other.push(monthly(sliding, 10, perUser))
	scanner.push(monthly(sliding, 10, perUser))
	<-hook.held
	scanner.Close()
	asking.release()
	awaitLastingKeys(t, server, 1)
}

func TestALostMasterHoldsUpTheExtensionOfItsOwnKeysOnly(t *testing.T) {
	t.Parallel()
	for lost := range 3 { // One of them has the election's key.
		t.Run(fmt.Sprint("master ", lost), func(t *testing.T) {
			t.Parallel()
			cluster := redistest.StartCluster(t)
			in := joinAll(t, 1, clustered(cluster), perMinute, redisstore.WithPrefix("shop"), unhurried())[0]
			cluster[lost].Stop()
			for u := range 30 {
				in.want(1, 1, "r", user(fmt.Sprint(u)))
			}
			in.awaitFallback()
			in.push(monthly(sliding, 10, perUser))
			for _, live := range slices.Delete(slices.Clone(cluster), lost, lost+1) {
				keys := len(live.Admin().Keys(t.Context(), "*|*:{*").Val())
				if keys == 0 {
					t.Fatal("a live master has no key")
				}
				awaitLastingKeys(t, live, keys)
			}
		})
	}
}

// A holdingHook, once armed, keeps one command from Redis until it is released.
type holdingHook struct {
	holds    func(redis.Cmder) bool
	armed    atomic.Bool
	held     chan struct{}
	released <-chan struct{}
	release  context.CancelFunc
}

func newHoldingHook(t *testing.T, holds func(redis.Cmder) bool) *holdingHook {
	holding, release := context.WithCancel(t.Context())
	return &holdingHook{holds: holds, held: make(chan struct{}), released: holding.Done(), release: release}
}

func (h *holdingHook) on(dial dialer) dialer {
	return func() redis.UniversalClient {
		client := dial()
		client.AddHook(h)
		return client
	}
}

func (h *holdingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if h.holds(cmd) && h.armed.CompareAndSwap(true, false) {
			close(h.held)
			select {
			case <-h.released:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return next(ctx, cmd)
	}
}

func (*holdingHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*holdingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
