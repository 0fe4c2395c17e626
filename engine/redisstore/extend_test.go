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

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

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
	const perSecond = `{"resource":"r","count":10,"intervalSec":1,"key":"user"}`
	server := redistest.Start(t)
	proxy := faultproxy.New(t, server.Addr())
	proxy.Cut()
	first, late := join(t, single(server.Addr()), perSecond), join(t, single(proxy.Addr()), perSecond)
	late.awaitFallback()
	late.want(6, 6, "r", user("A"))
	late.push(monthly(sliding, 10, perUser))
	first.push(monthly(sliding, 10, perUser))
	testenv.Eventually(t, patience, "the first instance's scan", func() bool {
		return len(server.Admin().Keys(t.Context(), "*extend*").Val()) > 0
	})

	proxy.Heal()
	awaitLastingKeys(t, server, 1)
	first.want(4, 20, "r", user("A"))
}

func TestKeyWrittenByAnInstanceThatGotTheEditLateLastsToo(t *testing.T) {
	t.Parallel()
	const perMinute = `{"resource":"r","count":10,"intervalSec":60,"key":"user"}`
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
	hook := &holdingHook{held: make(chan struct{})}
	in := join(t, func() redis.UniversalClient {
		client := single(server.Addr())()
		client.AddHook(hook)
		return client
	}, `{"resource":"r","count":10,"intervalSec":60,"key":"user"}`)
	in.want(1, 1, "r", user("scanned"))
	holding, release := context.WithCancel(t.Context())
	defer release()
	hook.until.Store(&holding)
	answered := make(chan bool, 1)
	go func() { answered <- in.Allow("r", user("A")) }()
	<-hook.held
	in.push(monthly(sliding, 10, perUser))
	awaitLastingKeys(t, server, 1)

	release()
	if !<-answered {
		t.Fatal("the call was refused")
	}
	awaitLastingKeys(t, server, 2)
}

// A holdingHook keeps the next script that judges calls from Redis, until a context ends.
type holdingHook struct {
	until atomic.Pointer[context.Context]
	held  chan struct{}
}

func (h *holdingHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() == "evalsha" && !strings.Contains(cmd.String(), "{instances}") {
			if until := h.until.Swap(nil); until != nil {
				close(h.held)
				<-(*until).Done()
			}
		}
		return next(ctx, cmd)
	}
}

func (*holdingHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*holdingHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
