package registry_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestKeys(t *testing.T) {
	onFakeClock(t, "calls without the key share a quota", `{"resource":"a","count":2,"key":"header:x-tenant"}`, func(r *rig) {
		r.admits(1, 1, "a")
		r.admits(1, 5, "a", registry.Key("header:X-Tenant", ""))
		r.admits(2, 5, "a", registry.Key("header:X-TENANT", "acme"))
		r.edit(`{"resource":"a","count":2,"key":"header:x-tenant","skipMissingKey":true}`)
		r.admits(5, 5, "a")
	})
	onFakeClock(t, "addresses", `{"resource":"a","count":5,"key":"ip","overrides":{"2001:db8:0:9::1":0}}`, func(r *rig) {
		admitted := 0
		for i := range 100 {
			admitted += r.count(1, "a", registry.Key("ip", fmt.Sprintf("2001:db8::%x", i)))
		}
		if admitted != 5 {
			r.t.Errorf("one /64 got %d calls", admitted)
		}
		r.admits(5, 9, "a", registry.Key("ip", "2001:db8:0:1::1"))
		r.admits(0, 9, "a", registry.Key("ip", "2001:db8:0:9::77"))
		r.admits(3, 3, "a", registry.Key("ip", "192.0.2.1"))
		r.admits(2, 9, "a", registry.Key("ip", "::ffff:192.0.2.1"))
	})
	onFakeClock(t, "the parts of a key stay apart", `{"resource":"a","count":1,"limitApp":"other","key":"user"}`, func(r *rig) {
		for _, parts := range [][2]string{{"a_b", "c"}, {"a", "b_c"}, {"c", "a_b"}} {
			r.admits(1, 2, "a", registry.Origin(parts[0]), user(parts[1]))
		}
	})
	onFakeClock(t, "a flood of keys refreshes no quota", `{"resource":"a","count":5,"intervalSec":60,"key":"user","maxKeys":1000,"overrides":{"vip":50}}`, func(r *rig) {
		r.admits(5, 9, "a", user("A"))
		for i := range 10_000 {
			r.Allow("a", user(strconv.Itoa(i)))
		}
		time.Sleep(30 * time.Second)
		r.admits(0, 9, "a", user("A"))
		if s := r.Status().Rules[0]; s.Keys != 1000 || s.Overflowed != 9001 {
			r.t.Errorf("status is %+v", s)
		}
		r.admits(50, 99, "a", user("vip"))
	})
	onFakeClock(t, "slots are exact in a full table", `{"resource":"a","count":1,"grade":0,"key":"user","maxKeys":1}`, func(r *rig) {
		first, second := r.hold("a", user("A")), r.hold("a", user("B"))
		first.Release()
		time.Sleep(time.Minute)
		r.admits(0, 1, "a", user("B"))
		second.Release()
		r.admits(1, 1, "a", user("B"))
	})
}

func TestMemoryFollowsTheRules(t *testing.T) {
	const megabyte = 1 << 20
	onFakeClock(t, "a million keys are capped and given back", `{"resource":"a","count":1,"key":"user"}`, func(r *rig) {
		before := liveHeap()
		for i := range 1_000_000 {
			r.Allow("a", user(strconv.Itoa(i)))
		}
		if grown := liveHeap() - before; grown > 250_000*100 {
			r.t.Errorf("the heap grew by %d bytes", grown)
		}
		time.Sleep(10 * time.Second)
		synctest.Wait()
		if grown, keys := liveHeap()-before, r.Status().Rules[0].Keys; grown > megabyte || keys != 0 {
			r.t.Errorf("when idle, %d bytes and %d keys are left", grown, keys)
		}
	})
	onFakeClock(t, "long keys stay distinct and are not kept", `{"resource":"a","count":1,"key":"user"}`, func(r *rig) {
		before, padding := liveHeap(), strings.Repeat("x", megabyte)
		for i := range 200 {
			long := padding + strconv.Itoa(i)
			r.admits(1, 2, "a", user(long))
			r.hold("a", user(long[megabyte:])).Release()
		}
		if grown := liveHeap() - before; grown > 3*megabyte {
			r.t.Errorf("the heap grew by %d bytes", grown)
		}
	})
	onFakeClock(t, "names that no rule matches are not kept", `{"resource":"/u/{id}/car","count":1}`, func(r *rig) {
		before := liveHeap()
		for i := range 100_000 {
			r.admits(1, 1, "/u/"+strconv.Itoa(i))
		}
		if grown := liveHeap() - before; grown > megabyte/4 {
			r.t.Errorf("the heap grew by %d bytes", grown)
		}
		r.edit(`{"resource":"/login","count":1,"intervalSec":60}`)
		r.admits(1, 1, "/login")
		r.admits(0, 1, "/login?next=home")
	})
}
