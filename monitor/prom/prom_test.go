package prom_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/hotlimit/hotlimit/internal/monitortest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/monitor/prom"
	"github.com/hotlimit/hotlimit/registry"
)

// A scrape maps "name|label|label", with the labels in the order of their names, to a value.
type scrape map[string]float64

// gather fails on a repeated or malformed series, and on any complaint of promlint.
func gather(t *testing.T, reg *registry.Registry) scrape {
	t.Helper()
	metrics := prometheus.NewPedanticRegistry()
	metrics.MustRegister(prom.NewCollector(reg))
	if problems, err := testutil.GatherAndLint(metrics); err != nil || len(problems) > 0 {
		t.Fatalf("promlint: %v %v", problems, err)
	}
	families, err := metrics.Gather()
	if err != nil {
		t.Fatal(err)
	}
	s := scrape{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "hotlimit_")
			for _, label := range metric.GetLabel() {
				name += "|" + label.GetValue()
			}
			s[name] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue()
		}
	}
	return s
}

func (s scrape) want(t *testing.T, want scrape) {
	t.Helper()
	for name, value := range want {
		if got, ok := s[name]; !ok || got != value {
			t.Errorf("%s = %v (present: %t), want %v", name, got, ok, value)
		}
	}
}

func (s scrape) series() []string { return slices.Sorted(maps.Keys(s)) }

func await(t *testing.T, reg *registry.Registry, name string, value float64) scrape {
	t.Helper()
	testenv.Eventually(t, monitortest.Patience, name, func() bool { return gather(t, reg)[name] == value })
	return gather(t, reg)
}

func TestRuleMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg := monitortest.New(t, `[
			{"resource":"order","id":"o","count":5,"intervalSec":60},
			{"resource":"try","count":2,"shadow":true},
			{"resource":"login","count":1,"key":"user","maxKeys":1},
			{"resource":"fleet","count":3,"clusterMode":true},
			{"resource":"export","count":1,"grade":0}]`)
		monitortest.Call(reg, 8, "order")
		monitortest.Call(reg, 9, "try")
		monitortest.Call(reg, 2, "login", registry.Key("user", "a"))
		permit, err := reg.Acquire(t.Context(), "export")
		if err != nil {
			t.Fatal(err)
		}
		defer permit.Release()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 2 {
			go reg.Wait(ctx, "export") //nolint:errcheck // it only has to queue
		}
		synctest.Wait()
		gather(t, reg).want(t, scrape{
			"rules":                                   5,
			"rule_admitted_total|o|order|rate":        5,
			"rule_refused_total|o|order|rate":         3,
			"rule_limit|o|order|rate":                 5,
			"rule_interval_seconds|o|order|rate":      60,
			"rule_shadow_refused_total||try|rate":     7,
			"rule_refused_total||try|rate":            0,
			"rule_keys||login|rate key=user":          1,
			"rule_refused_total||login|rate key=user": 1,
			"rule_local_only||fleet|rate":             1,
			"rule_in_flight||export|concurrency":      1,
			"rule_waiters||export|concurrency":        2,
		})
	})
}

func TestSeriesDoNotFollowTraffic(t *testing.T) {
	reg := monitortest.New(t, `[
		{"resource":"/users/{id}","count":1,"intervalSec":3600,"key":"user","maxKeys":100},
		{"resource":"job-.*","regex":true,"count":1,"intervalSec":3600}]`)
	before := gather(t, reg)
	for i := range 5000 {
		reg.Allow(fmt.Sprint("/users/", i), registry.Key("user", fmt.Sprint(i)))
		reg.Allow(fmt.Sprint("job-", i))
		reg.Allow(fmt.Sprint("/unknown/", i))
	}
	after := gather(t, reg)
	if !slices.Equal(before.series(), after.series()) {
		t.Errorf("series before traffic: %q\nafter: %q", before.series(), after.series())
	}
	if n := after["rule_overflowed_total||/users/{id}|rate key=user"]; n < 4000 {
		t.Errorf("%v calls overflowed a table of 100 keys, want nearly all 5000", n)
	}
}

func TestSeriesKeepTheirCountersAcrossEdits(t *testing.T) {
	const name = "订单\n\"<b>\\"
	rule := func(fields string) string { return fmt.Sprintf(`{"resource":%q,"id":"same",%s}`, name, fields) }
	reg := monitortest.New(t, "["+rule(`"count":2,"intervalSec":3600`)+","+rule(`"count":1,"intervalSec":3600,"shadow":true`)+","+rule(`"count":50,"grade":0`)+"]")
	monitortest.Call(reg, 5, name)
	before := gather(t, reg)
	monitortest.Apply(t, reg, "["+rule(`"count":9,"grade":0`)+","+rule(`"count":7,"intervalSec":7200,"shadow":true`)+","+rule(`"count":3,"intervalSec":7200,"algorithm":"token-bucket"`)+"]")
	after := gather(t, reg)
	if !slices.Equal(before.series(), after.series()) {
		t.Errorf("series before the edit: %q\nafter: %q", before.series(), after.series())
	}
	after.want(t, scrape{
		"rule_limit|same|" + name + "|rate":                   3,
		"rule_refused_total|same|" + name + "|rate":           3,
		"rule_shadow_refused_total|same|" + name + "|rate #2": 1,
	})
}

func TestTwoRegistriesInOneProcess(t *testing.T) {
	metrics := prometheus.NewPedanticRegistry()
	for _, name := range []string{"inbound", "outbound"} {
		reg := monitortest.New(t, monitortest.Many(2))
		prometheus.WrapRegistererWith(prometheus.Labels{"direction": name}, metrics).MustRegister(prom.NewCollector(reg))
	}
	if n, err := testutil.GatherAndCount(metrics); err != nil || n != 2*(1+2*6) {
		t.Errorf("got %d series and %v, want 6 for each rule and 1 for each registry", n, err)
	}
}

func TestSourceMetrics(t *testing.T) {
	t.Parallel()
	store := monitortest.StartEtcd(t)
	first := store.Put("a", `{"resource":"a","count":1}`)
	store.Put("\xff", `[]`)
	store.Put("\xfe", `[]`)
	reg := store.Open()
	source := "|etcd://" + store.Addr() + monitortest.Prefix
	document := "|/rules/a" + source
	start := gather(t, reg)
	start.want(t, scrape{"source_stale" + source: 0, "document_refused" + document: 0, "document_info" + document + "|" + first: 1})
	if age := time.Since(time.Unix(int64(start["source_last_contact_timestamp_seconds"+source]), 0)); age.Abs() > time.Minute {
		t.Errorf("the last contact is %v old", age)
	}
	applied := start["source_updates_applied_total"+source]

	store.Put("a", `{"resource":"a","count":-1}`)
	await(t, reg, "document_refused"+document, 1).want(t, scrape{
		"source_updates_refused_total" + source: 1, "source_updates_applied_total" + source: applied, "document_info" + document + "|" + first: 1,
	})

	second := store.Put("a", `{"resource":"a","count":2}`)
	await(t, reg, "document_info"+document+"|"+second, 1).want(t, scrape{
		"source_updates_refused_total" + source: 1, "source_updates_applied_total" + source: applied + 1, "document_refused" + document: 0,
	})

	store.Stop()
	await(t, reg, "source_stale"+source, 1)
	if err := os.RemoveAll(store.Dir()); err != nil {
		t.Fatal(err)
	}
	if err := store.Restart(); err != nil {
		t.Fatal(err)
	}
	await(t, reg, "document_missing"+document, 1)
	await(t, reg, "source_stale"+source, 0)
}

func TestStoreMetrics(t *testing.T) {
	t.Parallel()
	reg := monitortest.New(t, `{"resource":"a","count":100,"clusterMode":true}`, monitortest.DeadRedis(t, ""))
	monitortest.Call(reg, 3, "a")
	gather(t, reg).want(t, scrape{"store_fallback": 1, "store_fallback_calls_total": 3, "store_instances": 0, "rule_local_only||a|rate": 0})
}

func TestTheManualNamesExactlyTheMetrics(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	descriptions := make(chan *prometheus.Desc, 100)
	prom.NewCollector(monitortest.New(t, `[]`)).Describe(descriptions)
	var described string
	for range len(descriptions) {
		described += (<-descriptions).String()
	}
	names := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`hotlimit_[a-z_]+`).FindAllString(text, -1))))
	}
	if got, want := names(string(manual)), names(described); !slices.Equal(got, want) {
		t.Errorf("the manual has %q\nthe collector has %q", got, want)
	}
}

func BenchmarkScrapeOf10000Rules(b *testing.B) {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(prom.NewCollector(monitortest.New(b, monitortest.Many(10_000))))
	for b.Loop() {
		if _, err := metrics.Gather(); err != nil {
			b.Fatal(err)
		}
	}
}
