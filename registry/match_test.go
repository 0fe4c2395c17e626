package registry_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hotlimit/hotlimit/registry"
)

func TestResources(t *testing.T) {
	for written, tc := range map[string]struct{ meets, misses []string }{
		`"createOrder"`: {[]string{"createOrder", " createOrder "}, []string{"createorder", "createOrder/", ""}},
		`"下单"`:          {[]string{"下单"}, []string{"下"}},
		`"/api/order"`: {[]string{"/api/order", "POST:/api/order", "GET /api/order", "/api//order/", "/api/%6Frder", "/api/order?x=1", "/x/../api/order"},
			[]string{"/api/orders", "/api/order/1", "/api"}},
		`"GET /api/order"`:     {[]string{"GET:/api/order", "HEAD:/api/order"}, []string{"POST:/api/order", "/api/order"}},
		`"/users/{id}"`:        {[]string{"/users/7", "GET:/users/7", "GET:/users/:id", "/users/{id}"}, []string{"/users", "/users/", "/users/7/car"}},
		`"PUT:/a/:x/b/**"`:     {[]string{"PUT:/a/1/b", "PUT:/a/b/b/c/d"}, []string{"GET:/a/1/b", "PUT:/a/1/c"}},
		`"/api/**"`:            {[]string{"/api", "/api/", "/api/a/b"}, []string{"/apix", "/", "api"}},
		`"/**"`:                {[]string{"/", "/healthz", "GET:/a"}, []string{"a"}},
		`"/"`:                  {[]string{"/", "//"}, []string{"/a"}},
		`"*"`:                  {[]string{"", "a", "/a"}, nil},
		`"a|b.+","regex":true`: {[]string{"a", "bc", "b\nc"}, []string{"ab", "b", "xbc"}},

		`"^(?i)ab.$","regex":true`:     {[]string{"abc", "ABc"}, []string{"ab", "xabc"}},
		`"/r/[0-9]+","regex":true`:     {[]string{"/r/1", "POST:/r//2"}, []string{"/r/x"}},
		`"GET:/r/[0-9]+","regex":true`: {[]string{"GET:/r/1", "HEAD /r/1"}, []string{"/r/1", "PUT:/r/1"}},
	} {
		r := newRig(t, `{"count":0,"resource":`+written+`}`)
		for round := range 3 { // the second time from any cache, and the third off the short paths
			if round == 2 {
				r.edit(`[{"count":0,"resource":` + written + `},{"count":0,"resource":"none","regex":true}]`)
			}
			for _, name := range tc.meets {
				if r.Allow(name) {
					t.Errorf("%q does not meet %s", name, written)
				}
			}
			for _, name := range tc.misses {
				if !r.Allow(name) {
					t.Errorf("%q meets %s", name, written)
				}
			}
		}
	}
}

func TestQuotasOfPatterns(t *testing.T) {
	onFakeClock(t, "a template has one", `[{"resource":"/u/{id}","count":3},{"resource":"/u/me","count":2}]`, func(r *rig) {
		r.admits(2, 9, "/u/me")
		r.admits(1, 9, "/u/1")
	})
	onFakeClock(t, "a regex has one per name", `{"resource":"r-.+","regex":true,"count":2}`, func(r *rig) {
		r.admits(2, 9, "r-a")
		for i := range 50_000 { // more names than the cache holds
			r.admits(1, 1, fmt.Sprint("r-", i))
		}
		r.admits(0, 9, "r-a")
		r.edit(`[{"resource":"a.*","regex":true,"count":1},{"resource":"r-.+","regex":true,"count":3}]`)
		r.admits(1, 9, "r-a")
		r.admits(1, 9, "abc")
	})
}

func TestACallMeetsEveryRuleForItsMethod(t *testing.T) {
	r := newRig(t, `[{"resource":"/u/me","count":9},{"resource":"PUT:/u/{id}","count":0}]`)
	for method, want := range map[string]bool{"GET": true, "PUT": false} {
		if d := r.Decide(t.Context(), registry.Call{Method: method, Resource: "/u/me"}); d.Admitted() != want {
			t.Errorf("%s: admitted is %v", method, d.Admitted())
		}
	}
}

func TestHealthChecksPassAnEmergencyRule(t *testing.T) {
	r := newRig(t, `[{"resource":"*","count":0},{"resource":"GET:/**","count":0},{"resource":"/readyz","count":0}]`)
	for call, want := range map[registry.Call]bool{
		{Method: "GET", Resource: "/healthz", Probe: true}: true,
		{Method: "GET", Resource: "/readyz", Probe: true}:  false,
		{Method: "GET", Resource: "/order"}:                false,
	} {
		if d := r.Decide(t.Context(), call); d.Admitted() != want {
			t.Errorf("%+v: admitted is %v", call, d.Admitted())
		}
	}
}

func TestNamesThatDifferOnlyInTheMiddleKeepTheirOwnRules(t *testing.T) {
	const names = 3000
	name := func(i int) string { return fmt.Sprintf("/api/shops/%04d/orders/new", i) }
	var written []string
	for i := range names {
		written = append(written,
			fmt.Sprintf(`{"resource":%q,"count":%d}`, []string{"", "POST:"}[i%2]+name(i), i%5),
			fmt.Sprintf(`{"resource":%q,"count":%d}`, "PUT:"+name(i), 0))
	}
	onFakeClock(t, "same length, same ends", "["+strings.Join(written, ",")+"]", func(r *rig) {
		for i := range names {
			r.admits(0, 1, "PUT:"+name(i))
			r.admits(i%5, 6, "POST:"+name(i))
			r.admits(6, 6, "PUT:"+name(names+i))
		}
	})
}
