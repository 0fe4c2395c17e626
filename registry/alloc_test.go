//go:build !race

// The race detector makes sync.Pool drop items, so these counts hold only without it.

package registry_test

import (
	"testing"

	"github.com/hotlimit/hotlimit/registry"
)

func TestCallsAllocateNothing(t *testing.T) {
	attrs := []registry.Attr{user("A"), registry.Key("ip", "2001:db8::1"), registry.Origin("shop"), registry.Entrance("web")}
	for _, fields := range []string{
		`"resource":"/a/b","intervalSec":3600`,
		`"resource":"/a/b","intervalSec":3600,"algorithm":"fixed-window"`,
		`"resource":"/a/b","intervalSec":3600,"algorithm":"token-bucket"`,
		`"resource":"/a/b","intervalSec":3600,"controlBehavior":1`,
		`"resource":"/a/b","intervalSec":3600,"controlBehavior":2,"maxQueueingTimeMs":0`,
		`"resource":"/a/b","grade":0`,
		`"resource":"/a/b","grade":0,"key":"user"`,
		`"resource":"/a/b","intervalSec":3600,"key":"ip","overrides":{"192.0.2.1":1}`,
		`"resource":"/a/b","intervalSec":3600,"limitApp":"other","strategy":2,"refResource":"web"`,
		`"resource":"/a/{id}","intervalSec":3600`,
		`"resource":"/a/.*","intervalSec":3600,"regex":true`,
		`"resource":"*","intervalSec":3600,"shadow":true`,
	} {
		for _, count := range []string{"1", "1e12"} {
			r := newRig(t, `{"count":`+count+`,`+fields+`}`)
			ctx := t.Context()
			if count == "1" {
				r.hold("/a/b", attrs...)
			}
			allocations := testing.AllocsPerRun(1000, func() {
				r.Allow("/a/b", attrs...)
				permit, _ := r.Acquire(ctx, "/a/b", attrs...)
				permit.Release()
				r.Decide(ctx, registry.Call{Method: "GET", Resource: "/a/b"}).Permit.Release()
			})
			if allocations > 0 {
				t.Errorf("count %s, %s: %v allocations", count, fields, allocations)
			}
		}
	}
}
