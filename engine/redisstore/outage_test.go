package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
)

// timeout is short enough to wait for, and long enough for a busy machine.
const timeout = 500 * time.Millisecond

func hasty() redisstore.Option { return redisstore.WithTimeout(timeout) }

// unhurried is for a test that needs exact counts from a live server before or beside a stopped one.
func unhurried() redisstore.Option { return redisstore.WithTimeout(3 * time.Second) }

// proxiedCluster makes cluster clients that know one master, behind a proxy.
func proxiedCluster(addr string) dialer {
	return func() redis.UniversalClient {
		return redis.NewClusterClient(&redis.ClusterOptions{ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
			return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: addr}}}}, nil
		}})
	}
}

func TestFewCallsPayForAnOutage(t *testing.T) {
	t.Parallel()
	endless := func(addr string) dialer {
		return func() redis.UniversalClient { return redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: -1}) }
	}
	for name, c := range map[string]struct {
		client func(addr string) dialer
		fault  func(*faultproxy.Proxy)
	}{
		"stall":                   {single, (*faultproxy.Proxy).Stall},
		"cut":                     {single, (*faultproxy.Proxy).Cut},
		"black hole, no timeouts": {endless, (*faultproxy.Proxy).BlackHole},
		"black hole, cluster":     {proxiedCluster, (*faultproxy.Proxy).BlackHole},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := faultproxy.New(t, redistest.Start(t).Addr())
			in := joinAll(t, 1, c.client(proxy.Addr()), monthly(sliding, 600, perUser), hasty())[0]
			in.want(100, 100, "r", user("A"))
			c.fault(proxy)
			slow, admitted := 0, 0
			for range 1000 {
				began := time.Now()
				admitted += in.admits(1, "r", user("A"))
				if took := time.Since(began); took > 6*timeout {
					t.Fatalf("a call took %v", took)
				} else if took >= timeout {
					slow++
				}
			}
			if s := in.store(); slow > 2 || admitted != 500 || !s.Fallback || s.LastError == "" || s.FallbackCalls < 1000 {
				t.Fatalf("%d slow calls, %d admitted; store: %+v", slow, admitted, s)
			}
			proxy.Heal()
			testenv.Eventually(t, patience, "a call that Redis judges", func() bool {
				before := in.store().FallbackCalls
				return in.Allow("r", user("B")) && in.store().FallbackCalls == before
			})
		})
	}
}

func TestContextEndsACallThatRedisHoldsUp(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := faultproxy.New(t, server.Addr())
	in := joinAll(t, 1, single(proxy.Addr()), monthly(sliding, 1e6, perUser)+`,{ "resource":"r","grade":0,"count":20}`)[0]
	proxy.Stall()
	together(10, func(int) int {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := in.Acquire(ctx, "r"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		return 0
	})
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(100*time.Millisecond, cancel)
	if _, err := in.Acquire(ctx, "r"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	// No lock is held across the network, so an edit does not wait either.
	in.push(monthly(sliding, 1e6, perUser) + `,{ "resource":"r","grade":0,"count":21}`)
	if s := in.Status(); s.Store.Fallback || s.Rules[0].InFlight != 0 {
		t.Errorf("the calls waited for the timeout, or kept slots: %+v, %+v", s.Store, s.Rules)
	}
	proxy.Heal()
	testenv.Eventually(t, patience, "the calls that were sent", func() bool { return scriptRuns(t, server) > 0 })
	admitted := int64(0)
	testenv.Eventually(t, patience, "the refund of the calls that were sent", func() bool {
		d := in.Decide(t.Context(), registry.Call{Resource: "r"})
		d.Permit.Release()
		admitted++
		return d.Remaining == 1e6-admitted
	})
}

func TestLostReplyChargesOnce(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]func(string) dialer{"single": single, "cluster": proxiedCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			proxy := faultproxy.New(t, server.Addr())
			rule := monthly(sliding, 100, perUser)
			in := joinAll(t, 1, client(proxy.Addr()), rule)[0]
			// A heartbeat must not be using the only connection: a new one would not get as far as the script.
			together(20, func(int) int { return in.admits(5, "r", user("warm")) })

			// A reply can slip through as the proxy heals, so try until one is lost.
			attempts := 0
			testenv.Eventually(t, patience, "a lost reply", func() bool {
				attempts++
				key, runs := user(fmt.Sprint(attempts)), scriptRuns(t, server)
				proxy.DropReplies()
				admitted := make(chan bool)
				go func() { admitted <- in.Allow("r", key, registry.Cost(10)) }()
				testenv.Eventually(t, patience, "the script to run", func() bool { return scriptRuns(t, server) > runs })
				proxy.Heal() // The connection closes, which go-redis takes as a reason to send again.
				if !<-admitted {
					t.Fatal("the call was refused")
				}
				lost := in.store().FallbackCalls > 0
				in.awaitRedis()
				in.want(90, 100, "r", key)
				return lost
			})
		})
	}
}

func TestStartWithoutRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Stopped(t)
	in := join(t, single(server.Addr()), `
		{"resource":"whole","count":20,"intervalSec":600},
		{"resource":"given","count":20,"intervalSec":600,"fallbackCount":4},
		{"resource":"open","count":20,"intervalSec":600,"clusterConfig":{"thresholdType":1,"fallbackToLocalWhenFail":false}}`, unhurried())
	in.awaitFallback()
	in.want(20, 50, "whole")
	in.want(4, 50, "given")
	in.want(50, 50, "open")
	if s := in.store(); !s.Fallback || s.Reached || s.Instances != 0 || s.LastError == "" || s.Location != "redis://"+server.Addr() {
		t.Fatalf("store: %+v", s)
	}
	server.Start()
	in.awaitRedis()
	if s := in.store(); !s.Reached || s.LastError != "" {
		t.Fatalf("store: %+v", s)
	}
	// Redis is told what the outage used.
	testenv.Eventually(t, patience, "two quotas in Redis", func() bool { return len(server.Admin().Keys(t.Context(), "*|????????????:*").Val()) == 2 })
	in.want(0, 50, "whole")
	in.want(16, 50, "given")
	in.want(20, 50, "open")
}

func TestTenInstancesAdmitOneLimitWithoutRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	fleet := joinAll(t, 10, single(server.Addr()), `
		{"resource":"share","count":100,"intervalSec":600},
		{"resource":"given","count":100,"intervalSec":600,"fallbackCount":10},
		{"resource":"burst","count":100,"intervalSec":6000,"algorithm":"token-bucket","capacity":300},
		{"resource":"each","count":7,"intervalSec":600,"clusterConfig":{"thresholdType":0}},
		{"resource":"users","count":100,"intervalSec":600,"key":"user","overrides":{"vip":500}}`, unhurried())
	server.Stop()
	for resource, want := range map[string]int{"share": 100, "given": 100, "burst": 300, "each": 70, "users": 500} {
		if got := together(len(fleet), func(i int) int { return fleet[i].admits(200, resource, user("vip")) }); got != want {
			t.Errorf("%s: admitted %d, want %d", resource, got, want)
		}
	}
}

func TestShareStartsFromTheLastRemainder(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	fleet := joinAll(t, 2, single(server.Addr()), monthly(sliding, 100, perUser)+`,{"resource":"plain","count":100,"intervalSec":600}`, unhurried())
	busy, idle := fleet[0], fleet[1]
	busy.want(1, 1, "r", user("spent"), registry.Cost(100))
	busy.want(1, 1, "r", user("part"), registry.Cost(80))
	busy.want(1, 1, "plain", registry.Cost(100))
	busy.Close()
	// The idle instance reads the rule that has one quota, a second apart.
	runs := scriptRuns(t, server)
	testenv.Eventually(t, patience, "two readings", func() bool { return scriptRuns(t, server) >= runs+2 })
	server.Stop()

	idle.want(0, 100, "plain")
	busy.want(0, 100, "r", user("spent"))
	busy.want(10, 100, "r", user("part"))
	busy.want(50, 100, "r", user("new"))
}

func TestFallbackChargesAllOrNoneAndSurvivesEdits(t *testing.T) {
	t.Parallel()
	own := "," + monthly(sliding, 3, perUser)
	in := join(t, single(redistest.Stopped(t).Addr()), monthly(sliding, 5)+own, hasty())
	in.want(3, 50, "r", user("A"))
	in.want(2, 50, "r", user("B"))
	in.push(`{"resource":"r","count":20,"intervalSec":600}` + own)
	in.want(0, 50, "r", user("A"))
	in.want(1, 50, "r", user("B"))
	in.push(`{"resource":"r","count":20,"intervalSec":600}`)
	in.want(14, 50, "r")
}

func TestFloodOfKeysDoesNotReopenASpentShare(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := joinAll(t, 1, single(server.Addr()), monthly(sliding, 5, perUser, `,"maxKeys":10`), unhurried())[0]
	flood := func(name string) {
		together(50, func(i int) int {
			for u := range 100 {
				in.Allow("r", user(fmt.Sprint(name, i, "-", u)))
			}
			return 0
		})
	}
	flood("before")
	for u := range 30 {
		in.Allow("r", user(fmt.Sprint(u)), registry.Cost(4))
		in.Allow("r", user(fmt.Sprint(u)))
	}
	flood("after")
	server.Stop()
	for u := range 30 {
		in.want(0, 1, "r", user(fmt.Sprint(u)))
	}
}

func TestCallAcrossALiveAndALostMasterIsChargedToBothOrNeither(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	common := monthly(sliding, 1000)
	in := joinAll(t, 1, clustered(cluster), common+","+monthly(sliding, 2, perUser), unhurried())[0]
	in.want(1, 1, "r", user("first"))
	// Two keys are in use, so some master holds neither.
	for _, master := range cluster {
		if len(master.Admin().Keys(t.Context(), "*|????????????:*").Val()) == 0 {
			master.Stop()
			break
		}
	}
	for u := range 40 {
		in.want(2, 5, "r", user(fmt.Sprint(u)))
	}
	if in.store().FallbackCalls == 0 {
		t.Fatal("no user's quota was on the lost master")
	}
	in.push(common)
	in.want(1, 1, "r", registry.Cost(1000-81))
	in.want(0, 1, "r")
}

func TestInstancesAreCountedAndForgotten(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	proxy := faultproxy.New(t, server.Addr())
	stays, lost := join(t, single(server.Addr()), ""), join(t, single(proxy.Addr()), "", hasty())
	testenv.Eventually(t, patience, "two instances", func() bool { return stays.store().Instances == 2 && lost.store().Instances == 2 })
	proxy.Cut()
	testenv.Eventually(t, patience, "one instance", func() bool { return stays.store().Instances == 1 })
	if s := lost.store(); !s.Fallback || s.Instances != 2 {
		t.Errorf("the instance that was cut off: %+v", s)
	}
}

func TestServerThatCannotWriteIsAway(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := joinAll(t, 1, single(server.Addr()), monthly(sliding, 5, perUser))[0]
	server.Admin().ConfigSet(t.Context(), "maxmemory", "1")
	in.want(5, 9, "r", user("A"))
	if s := in.store(); !s.Fallback || !strings.Contains(s.LastError, "OOM") {
		t.Fatalf("store: %+v", s)
	}
	server.Admin().ConfigSet(t.Context(), "maxmemory", "0")
	in.awaitRedis()
}

func TestWrongPasswordIsNamedAndNotShown(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "requirepass right")
	in := join(t, func() redis.UniversalClient {
		return redis.NewClient(&redis.Options{Addr: server.Addr(), Password: "hunter2"})
	}, "")
	in.awaitFallback()
	if s := fmt.Sprintf("%+v", in.store()); !strings.Contains(s, "WRONGPASS") || strings.Contains(s, "hunter2") {
		t.Errorf("store: %s", s)
	}
}

func TestLocationOfEachClient(t *testing.T) {
	t.Parallel()
	addr := testenv.ReserveAddr(t)
	sentinels := redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{addr}, Password: "hunter2", SentinelPassword: "hunter2"}
	for client, want := range map[redis.UniversalClient]string{
		redis.NewClient(&redis.Options{Addr: addr, Password: "hunter2"}):     "redis://" + addr,
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}}): "redis://" + addr,
		redis.NewFailoverClient(new(sentinels)):                              "Redis behind Sentinel",
		redis.NewFailoverClusterClient(new(sentinels)):                       "Redis",
	} {
		if got := redisstore.New(client).Status().Location; got != want {
			t.Errorf("%T: got %q, want %q", client, got, want)
		}
		client.Close()
	}
}

func TestLossOfOneMasterLeavesTheOthersExact(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	fleet := joinAll(t, 2, clustered(cluster), monthly(sliding, 10, perUser), unhurried())
	cluster[0].Stop()
	// One instance gets a whole quota from a live master, and its share of a lost one's.
	users := map[int]int{}
	for u := range 60 {
		users[fleet[0].admits(20, "r", user(fmt.Sprint(u)))]++
	}
	if users[10] < 20 || users[5] < 5 || users[10]+users[5] != 60 || !fleet[0].store().Fallback {
		t.Errorf("users by calls admitted: %v; store: %+v", users, fleet[0].store())
	}
	cluster[0].Start()
	fleet[0].awaitRedis()
}

func TestFailoverKeepsUsage(t *testing.T) {
	t.Parallel()
	servers := redistest.StartFailover(t, time.Second)
	in := joinAll(t, 1, failover(servers), monthly(sliding, 10, perUser), unhurried())[0]
	in.want(6, 6, "r", user("A"))
	testenv.Eventually(t, patience, "the replica to catch up", func() bool {
		key := servers.Master.Admin().Keys(t.Context(), "*|????????????:*").Val()[0]
		return servers.Replica.Admin().Get(t.Context(), key).Val() == servers.Master.Admin().Get(t.Context(), key).Val()
	})
	servers.Master.Stop()
	in.want(10, 20, "r", user("B"))
	in.awaitRedis()
	other := join(t, failover(servers), monthly(sliding, 10, perUser))
	other.want(4, 9, "r", user("A"))
	in.want(0, 9, "r", user("A"))
}
