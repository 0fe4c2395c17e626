package redisstore_test

import (
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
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

func TestKeyOutlivesTheLongestOfTwoLengthenedIntervals(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), `{"resource":"r","count":1,"intervalSec":20,"key":"user"},{"resource":"r","count":1,"intervalSec":10,"key":"user"}`)
	in.want(1, 1, "r", user("A"))
	key := server.Admin().Keys(t.Context(), "*|*:{*").Val()[0]
	in.push(`{"resource":"r","count":1,"intervalSec":3600,"key":"user"},{"resource":"r","count":1,"intervalSec":60,"key":"user"}`)
	testenv.Eventually(t, patience/4, "a key that lasts an hour", func() bool { return server.Admin().TTL(t.Context(), key).Val() > 59*time.Minute })
}
