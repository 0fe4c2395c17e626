package redisstore_test

import (
	"bufio"
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/hotlimit/hotlimit/engine"
	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

const childEnv = "HOTLIMIT_TEST_CHILD_REDIS"

func TestMain(m *testing.M) {
	if addr := os.Getenv(childEnv); addr != "" {
		if err := runChild(addr); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// runChild says that it is ready, waits for its input to close, makes 800 calls and prints how many went.
func runChild(addr string) error {
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer client.Close()
	reg := registry.New(registry.WithStore(redisstore.New(client, redisstore.WithTimeout(patience))), registry.WithLogger(slog.New(slog.DiscardHandler)))
	defer reg.Close()
	set, err := rules.Parse([]byte(monthly(sliding, 1000, perUser, `,"clusterMode":true`)))
	if err == nil {
		err = reg.Apply(set)
	}
	if err != nil {
		return err
	}
	fmt.Println("ready")
	bufio.NewScanner(os.Stdin).Scan()
	fmt.Println(together(16, func(int) int { return instance{Registry: reg}.admits(50, "r", user("A")) }))
	return nil
}

func TestSeparateProcessesShareOneLimit(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var starts []func() error
	var outputs []*bufio.Scanner
	for range 3 {
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env, child.Stderr = append(os.Environ(), childEnv+"="+server.Addr()), os.Stderr
		input, err := child.StdinPipe()
		check(err)
		output, err := child.StdoutPipe()
		check(err)
		check(child.Start())
		t.Cleanup(func() { _ = child.Wait() })
		lines := bufio.NewScanner(output)
		lines.Scan()
		starts, outputs = append(starts, input.Close), append(outputs, lines)
	}
	for _, start := range starts {
		check(start())
	}
	total := 0
	for _, lines := range outputs {
		lines.Scan()
		admitted, err := strconv.Atoi(lines.Text())
		check(err)
		total += admitted
	}
	if total != 1000 {
		t.Errorf("three processes admitted %d", total)
	}
}

func TestInstancesTogetherAreExact(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	shards := map[string]string{"a": redistest.Start(t).Addr(), "b": redistest.Start(t).Addr()}
	for name, dial := range map[string]dialer{
		"single":  single(redistest.Start(t).Addr()),
		"cluster": clustered(cluster),
		"ring":    func() redis.UniversalClient { return redis.NewRing(&redis.RingOptions{Addrs: shards}) },
	} {
		t.Run(name, func(t *testing.T) {
			own := monthly(bucket, 7, perUser)
			fleet := make([]instance, 4)
			for i := range fleet {
				fleet[i] = join(t, dial, own+","+monthly(sliding, 150))
			}
			flood := func(i int) (admitted int) {
				for u := range 40 {
					admitted += fleet[i%len(fleet)].admits(1, "r", user(fmt.Sprint((u+i)%40)))
				}
				return admitted
			}
			if got := together(32, flood); got != 150 {
				t.Errorf("admitted %d under the common limit", got)
			}
			// What the common limit refused is still each user's to spend.
			for _, in := range fleet {
				in.push(own)
			}
			if got := together(32, flood); got != 40*7-150 {
				t.Errorf("admitted %d more", got)
			}
		})
	}
	for _, master := range cluster {
		if keys := master.Admin().DBSize(t.Context()).Val(); keys < 4 {
			t.Errorf("a master holds only %d of one rule's 40 keys", keys)
		}
	}
}

func TestBucketOnTheRealClockIsNeverOver(t *testing.T) {
	t.Parallel()
	dial := single(redistest.Start(t).Addr())
	const rule = `{"resource":"r","count":50,"capacity":5,"algorithm":"token-bucket"}`
	fleet := []instance{join(t, dial, rule), join(t, dial, rule)}
	began, admitted := time.Now(), 0
	testenv.Eventually(t, patience, "55 calls", func() bool {
		admitted += fleet[0].admits(5, "r") + fleet[1].admits(5, "r")
		return admitted >= 55
	})
	if most := 5 + 50*time.Since(began).Seconds(); float64(admitted) > most {
		t.Errorf("admitted %d, at most %.1f were earned", admitted, most)
	}
}

func TestEditKeepsUsageWhileInstancesDisagree(t *testing.T) {
	t.Parallel()
	dial := single(redistest.Start(t).Addr())
	const edited = `{"resource":"r","count":20,"intervalSec":3600}`
	stale := join(t, dial, `{"resource":"r","count":10,"intervalSec":600}`)
	stale.want(6, 6, "r")
	late := join(t, dial, edited) // It never saw the old rule.
	late.want(2, 2, "r")
	stale.want(2, 9, "r")
	late.want(5, 5, "r")
	stale.push(edited)
	stale.want(5, 9, "r")
	late.want(0, 9, "r")
}

func TestEditsDuringTrafficMintNothing(t *testing.T) {
	t.Parallel()
	dial := single(redistest.Start(t).Addr())
	versions := []string{monthly(sliding, 300), monthly(sliding, 200), monthly(fixed, 300), `{"resource":"r","count":300,"intervalSec":600}`}
	fleet := []instance{join(t, dial, versions[0]), join(t, dial, versions[0])}
	admitted := together(16, func(i int) (admitted int) {
		in := fleet[i%2]
		for round := range 20 {
			if i < len(fleet) {
				in.push(versions[(round+i)%len(versions)])
			}
			admitted += in.admits(3, "r")
		}
		return admitted
	})
	if admitted < 200 || admitted > 300 {
		t.Errorf("admitted %d", admitted)
	}
}

func TestPerInstanceCountFollowsTheFleet(t *testing.T) {
	t.Parallel()
	fleet := joinAll(t, 3, single(redistest.Start(t).Addr()), monthly(sliding, 10, perUser, `,"clusterConfig":{"thresholdType":0}`))
	fleet[0].want(1, 1, "r", user("A"), registry.Cost(25))
	fleet[1].want(5, 9, "r", user("A"))
	fleet[2].Close()
	fleet[0].await("two instances", func(s engine.StoreStatus) bool { return s.Instances == 2 })
	fleet[0].want(0, 9, "r", user("A"))
	fleet[0].want(20, 30, "r", user("B"))
}

// scriptRuns counts the runs of the script that judges calls, by the read that each starts with.
func scriptRuns(t *testing.T, server *redistest.Server) int {
	t.Helper()
	runs := 0
	for _, m := range regexp.MustCompile(`cmdstat_(?:mget|getrange):calls=(\d+)`).FindAllStringSubmatch(server.Admin().Info(t.Context(), "commandstats").Val(), -1) {
		reads, _ := strconv.Atoi(m[1])
		runs += reads
	}
	return runs
}

func TestStandingRefusalNeedsNoRoundTrip(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), monthly(sliding, 2, perUser))
	in.want(2, 1000, "r", user("A"))
	in.want(2, 1000, "r", user("B"))
	if runs := scriptRuns(t, server); runs != 6 {
		t.Errorf("the script ran %d times", runs)
	}
}

func TestScriptReloadsAfterAFlushOrARestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	in := join(t, single(server.Addr()), monthly(sliding, 10))
	in.want(4, 4, "r")
	server.Admin().ScriptFlush(t.Context())
	in.want(1, 1, "r", registry.Cost(5))
	in.want(0, 1, "r", registry.Cost(2))
	server.Stop()
	server.Start()
	testenv.Eventually(t, patience, "the empty server to admit a call", func() bool { return in.Allow("r", registry.Cost(10)) })
	in.want(0, 1, "r")
}

func TestClusterFollowsAFlushAndAMovedSlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	in := joinAll(t, 1, clustered(cluster), monthly(sliding, 3, perUser))[0]
	eachUser := func(i int) int { return in.admits(1, "r", user(fmt.Sprint(i))) }
	admitted := together(60, eachUser)
	for _, master := range cluster {
		master.Admin().ScriptFlush(t.Context())
	}
	admitted += together(60, eachUser)

	from, to := cluster[0].Admin(), cluster[1].Admin()
	fromID, toID := from.ClusterMyID(t.Context()).Val(), to.ClusterMyID(t.Context()).Val()
	host, port, _ := strings.Cut(cluster[1].Addr(), ":")
	for i, key := range from.Keys(t.Context(), "*:{*").Val() {
		slot := from.ClusterKeySlot(t.Context(), key).Val()
		steps := []redis.Cmder{
			to.Do(t.Context(), "cluster", "setslot", slot, "importing", fromID),
			from.Do(t.Context(), "cluster", "setslot", slot, "migrating", toID),
			from.Migrate(t.Context(), host, port, key, 0, patience),
		}
		if i%2 == 0 { // The others stay half moved, and answer ASK.
			steps = append(steps, to.Do(t.Context(), "cluster", "setslot", slot, "node", toID), from.Do(t.Context(), "cluster", "setslot", slot, "node", toID))
		}
		for _, step := range steps {
			if step.Err() != nil {
				t.Fatal(step)
			}
		}
	}
	admitted += together(60, eachUser) + together(60, eachUser)
	if admitted != 180 || in.store().FallbackCalls > 0 {
		t.Errorf("admitted %d; store: %+v", admitted, in.store())
	}
}

func TestWithNoStoreAClusterRuleIsLocalAndSaysSo(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	reg := registry.New(registry.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	apply(t, reg, monthly(sliding, 3, `,"clusterMode":true`))
	instance{Registry: reg, t: t}.want(3, 5, "r")
	reg.Close()
	if !reg.Status().Rules[0].LocalOnly || !strings.Contains(log.String(), "no store is configured") {
		t.Errorf("status %+v, log:\n%s", reg.Status().Rules[0], &log)
	}
}

func TestCloseLeavesNothingRunning(t *testing.T) {
	server := redistest.Start(t)
	client := single(server.Addr())()
	client.Ping(t.Context())
	before := goleak.IgnoreCurrent()
	in := joinAll(t, 1, func() redis.UniversalClient { return client }, monthly(sliding, 10))[0]
	in.want(4, 4, "r")
	in.Close()
	goleak.VerifyNone(t, before)
	in.want(6, 9, "r")
	if left := server.Admin().Keys(t.Context(), "*{instances}").Val(); len(left) > 0 {
		t.Errorf("the instance still counts as live: %q", left)
	}
}
