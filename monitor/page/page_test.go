package page_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hotlimit/hotlimit/internal/monitortest"
	"github.com/hotlimit/hotlimit/internal/statusjson"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/monitor/page"
	"github.com/hotlimit/hotlimit/registry"
)

func ask(handler http.Handler, method, target string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(method, target, nil))
	return answer
}

func read(t *testing.T, handler http.Handler, query string) statusjson.Report {
	t.Helper()
	var report statusjson.Report
	answer := ask(handler, http.MethodGet, "/?format=json&"+query)
	if err := json.Unmarshal(answer.Body.Bytes(), &report); err != nil {
		t.Errorf("%s: %v in %q", query, err, answer.Body)
	}
	return report
}

func TestRulesInWordsWithTheirCounters(t *testing.T) {
	reg := monitortest.New(t, `[
		{"resource":"order","id":7,"count":5,"intervalSec":60},
		{"resource":"job-.*","regex":true,"count":2,"grade":0}]`)
	monitortest.Call(reg, 8, "order")
	want := []statusjson.Rule{
		{
			Resource: "order", ID: "7", Rule: "rate", Words: "at most 5 calls a minute; the rest are refused",
			Grade: "rate", Limit: 5, IntervalSec: 60, Admitted: 5, Refused: 3,
		},
		{
			Resource: "job-.*", Rule: "concurrency regex", Words: "for each name that matches, at most 2 calls in flight; the rest are refused",
			Grade: "concurrency", Limit: 2, LimitScope: "per name",
		},
	}
	if got := read(t, page.Handler(reg), "").Rules; !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSearchOrderAndPaging(t *testing.T) {
	reg := monitortest.New(t, monitortest.Many(10_000))
	monitortest.Call(reg, 12, "/api/item/9000")
	monitortest.Call(reg, 30, "/api/item/77")
	monitortest.Call(reg, 3, "/api/item/5")
	handler := page.Handler(reg)
	for query, want := range map[string]string{
		"limit=2":                       "10000: 0 1",
		"limit=0":                       "10000:",
		"offset=9999":                   "10000: 9999",
		"offset=2147483647":             "10000:",
		"sort=refused&limit=3":          "10000: 77 9000 0",
		"sort=admitted&limit=4":         "10000: 77 9000 5 0",
		"q=ITEM/999&offset=1&limit=2":   "11: 9990 9991",
		"q=hour+/9000":                  "1: 9000",
		"q=item/9&sort=refused&limit=1": "1111: 9000",
		"q=.*":                          "0:",
	} {
		report := read(t, handler, query)
		got := fmt.Sprint(report.Matched, ":")
		for _, rule := range report.Rules {
			got += " " + strings.TrimPrefix(rule.Resource, "/api/item/")
		}
		if got != want || report.RuleCount != 10_000 {
			t.Errorf("%s: got %q of %d, want %q", query, got, report.RuleCount, want)
		}
	}
	if size := ask(handler, http.MethodGet, "/?format=json&limit=25").Body.Len(); size > 16<<10 {
		t.Errorf("one refresh is %d bytes", size)
	}
}

func TestWrongRequests(t *testing.T) {
	handler := page.Handler(monitortest.New(t, `[]`))
	for _, query := range []string{"limit=1001", "limit=-1", "offset=x", "documents=", "sort=name", "q=" + strings.Repeat("x", 1025)} {
		name, _, _ := strings.Cut(query, "=")
		if answer := ask(handler, http.MethodGet, "/?format=json&"+query); answer.Code != http.StatusBadRequest || !strings.HasPrefix(answer.Body.String(), name+" must") {
			t.Errorf("%s: got %d %q", query, answer.Code, answer.Body)
		}
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
		if answer := ask(handler, method, "/"); answer.Code != http.StatusMethodNotAllowed {
			t.Errorf("%s: got %d", method, answer.Code)
		}
	}
}

func TestAcceptHeaderAsksForJSON(t *testing.T) {
	request, answer := httptest.NewRequest(http.MethodGet, "/any/path", nil), httptest.NewRecorder()
	request.Header.Set("Accept", "application/json")
	page.Handler(monitortest.New(t, `[]`)).ServeHTTP(answer, request)
	if !strings.Contains(answer.Body.String(), `"rules":[]`) {
		t.Errorf("got %q", answer.Body)
	}
}

func TestNoKeyValueOrCredentialAppears(t *testing.T) {
	t.Parallel()
	const rule = `{"resource":"a","count":1,"key":"header:X-Api-Key","clusterMode":true,"overrides":{%s}}`
	reg := monitortest.New(t, fmt.Sprintf(rule, `"SECRET-1":5`), monitortest.DeadRedis(t, "SECRET-2"))
	monitortest.Apply(t, reg, fmt.Sprintf(rule, `"SECRET-1":6,"SECRET-3":0`))
	monitortest.Call(reg, 3, "a", registry.Key("header:X-Api-Key", "SECRET-4"), registry.Origin("SECRET-5"))
	handler := page.Handler(reg)
	body := ask(handler, http.MethodGet, "/?format=json").Body.String()
	if strings.Contains(body, "SECRET") || !strings.Contains(body, "2 keys have their own counts") {
		t.Errorf("got %s", body)
	}
	if read(t, handler, "q=secret").Matched > 0 {
		t.Error("a search tells which keys have overrides")
	}
}

func TestFingerprintFollowsTheRulesAlone(t *testing.T) {
	of := func(document string) string {
		return read(t, page.Handler(monitortest.New(t, document)), "").Fingerprint
	}
	const a, b = `{"resource":"a","count":1}`, `{"resource":"b","count":1,"key":"k","overrides":{"x":2}}`
	if of("["+a+","+b+"]") != of("// note\n["+b+","+a+"]") {
		t.Error("order or a comment changed the fingerprint")
	}
	if of(b) == of(strings.Replace(b, `"x"`, `"y"`, 1)) {
		t.Error("another override kept the fingerprint")
	}
}

func TestTroubledDocumentsComeFirst(t *testing.T) {
	t.Parallel()
	store := monitortest.StartEtcd(t)
	store.Put("a", `[]`)
	good := store.Put("z", `{"resource":"z","count":1}`)
	handler := page.Handler(store.Open())
	bad := store.Put("z", `{"resource":"z","cuont":1}`)
	var source *statusjson.Source
	testenv.Eventually(t, monitortest.Patience, "the refusal", func() bool {
		source = read(t, handler, "documents=1").Source
		return source.Documents[0].Refused != nil
	})
	if z := source.Documents[0]; source.DocumentCount != 2 || len(source.Documents) != 1 ||
		z.Version != good || z.Rules != 1 || z.Refused.Version != bad || !strings.Contains(z.Refused.Error, "cuont") {
		t.Errorf("got %+v, refused %+v", source, z.Refused)
	}
}

func TestEachReportIsOfOneVersion(t *testing.T) {
	reg := monitortest.New(t, monitortest.Many(1))
	handler := page.Handler(reg)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for range 100 {
				if report := read(t, handler, "q=item"); len(report.Rules) != report.RuleCount {
					t.Errorf("%d rules of %d", len(report.Rules), report.RuleCount)
				}
			}
		})
	}
	for n := range 200 {
		monitortest.Apply(t, reg, monitortest.Many(n%20))
	}
	readers.Wait()
}

func BenchmarkRefreshWith10000Rules(b *testing.B) {
	handler := page.Handler(monitortest.New(b, monitortest.Many(10_000)))
	for b.Loop() {
		ask(handler, http.MethodGet, "/?format=json&limit=25&q=item&sort=refused")
	}
}
