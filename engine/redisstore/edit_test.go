package redisstore_test

import (
	"errors"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
)

func TestRemovalDuringAnOutageLeavesTheOtherRuleItsUsage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Stop()
	in := join(t, single(server.Addr()), monthly(sliding, 10)+","+monthly(bucket, 5, `,"capacity":50`), hasty())
	in.awaitFallback()
	in.want(10, 20, "r")
	in.push(monthly(sliding, 10))
	in.want(0, 9, "r")
}

func TestUsageFromAnOutageIsChargedOnceToEachInterval(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.Stop()
	in := join(t, single(server.Addr()), monthly(sliding, 10, perUser)+`,{"resource":"r","count":10,"intervalSec":600,"key":"user"}`)
	in.awaitFallback()
	in.want(4, 4, "r", user("A"))
	server.Start()
	in.awaitRedis()
	testenv.Eventually(t, patience, "the report", func() bool { return len(server.Admin().Keys(t.Context(), "*|*:{*").Val()) > 0 })
	in.want(6, 20, "r", user("A"))
}

// awaitReport waits until Redis has run more than runs scripts.
func awaitReport(t *testing.T, server *redistest.Server, runs int) {
	t.Helper()
	testenv.Eventually(t, patience, "the report", func() bool { return scriptRuns(t, server) > runs })
}

func TestUsageFromAnOutageReachesAVersionThatAnotherInstanceHasUsed(t *testing.T) {
	t.Parallel()
	for name, edited := range map[string]bool{"after an edit": true, "while instances disagree": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			proxy := faultproxy.New(t, server.Addr())
			proxy.Cut()
			away := join(t, single(proxy.Addr()), monthly(sliding, 10, perUser))
			away.awaitFallback()
			away.want(6, 6, "r", user("A"))
			if edited {
				away.push(monthly(sliding, 20, perUser))
			}
			other := join(t, single(server.Addr()), monthly(sliding, 20, perUser))
			other.want(1, 1, "r", user("A"))

			runs := scriptRuns(t, server)
			proxy.Heal()
			awaitReport(t, server, runs)
			other.want(13, 20, "r", user("A"))
		})
	}
}

func TestUsageFromAnOutageLastsAsLongAsTheEditedInterval(t *testing.T) {
	t.Parallel()
	server := redistest.Stopped(t)
	in := join(t, single(server.Addr()), `{"resource":"r","count":10,"intervalSec":3,"key":"user"}`)
	in.awaitFallback()
	in.want(6, 6, "r", user("expired"))
	time.Sleep(3 * time.Second)
	in.want(6, 6, "r", user("A"))
	in.push(monthly(sliding, 10, perUser))
	time.Sleep(3 * time.Second)
	server.Start()
	awaitReport(t, server, 0)
	in.want(4, 20, "r", user("A"))
	in.want(10, 20, "r", user("expired"))
}

func TestUsageFromAnOutageIsNotChargedToARuleThatOwesNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := faultproxy.New(t, server.Addr())
	const open = `,{"resource":"r","count":5,"intervalSec":600,"key":"user","clusterConfig":{"thresholdType":1,"fallbackToLocalWhenFail":false}}`
	in := joinAll(t, 1, single(proxy.Addr()), monthly(sliding, 100, perUser)+open)[0]
	in.want(1, 1, "r", user("A"))
	proxy.Cut()
	in.awaitFallback()
	in.want(6, 6, "r", user("A"))
	runs := scriptRuns(t, server)
	proxy.Heal()
	awaitReport(t, server, runs)
	in.want(4, 20, "r", user("A"))
}

func TestUsageFromAnOutageDoesNotStallAPace(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := faultproxy.New(t, server.Addr())
	proxy.Cut()
	away := join(t, single(proxy.Addr()), monthly(sliding, 1000, perUser))
	away.awaitFallback()
	away.want(1000, 1000, "r", user("A"))
	const pace = `{"resource":"r","count":1,"intervalSec":60,"key":"user","algorithm":"leaky-bucket","maxQueueingTimeMs":0}`
	join(t, single(server.Addr()), pace).want(1, 1, "r", user("A"))
	runs := scriptRuns(t, server)
	proxy.Heal()
	awaitReport(t, server, runs)
	_, err := join(t, single(server.Addr()), pace).Acquire(t.Context(), "r", user("A"))
	if refusal, ok := errors.AsType[*registry.Refusal](err); !ok || refusal.RetryAfter() > time.Minute {
		t.Errorf("got %v, want a retry within a minute", err)
	}
}
