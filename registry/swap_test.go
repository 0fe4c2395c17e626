package registry

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/hotlimit/hotlimit/rules"
)

// An edit publishes its policy first and ends the old leases after. This stops in between.
func TestANewPolicyAdmitsNothingFromAnOldLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(WithLogger(slog.New(slog.DiscardHandler)))
		defer r.Close()
		publish := func(document string) {
			set, err := rules.Parse([]byte(document))
			if err != nil {
				t.Fatal(err)
			}
			r.policy.Store(r.compile(r.policy.Load(), set))
		}
		acquires := func() bool {
			permit, err := r.Acquire(t.Context(), "a")
			permit.Release()
			return err == nil
		}
		publish(`{"resource":"a","count":1e6}`)
		for range busyCalls {
			acquires()
		}
		if r.policy.Load().routes[0].gate.lent == 0 {
			t.Fatal("the rule has lent nothing")
		}
		publish(`{"resource":"a","count":0}`)
		if acquires() {
			t.Error("a count of 0 admitted a call")
		}
	})
}
