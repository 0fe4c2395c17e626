package page_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hotlimit/hotlimit/internal/memsource"
	"github.com/hotlimit/hotlimit/internal/monitortest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/monitor/page"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher"
)

// A tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	tab{t, browser}.do(chromedp.Navigate("about:blank"))
	return browser
}

// open shows the page of reg, mounted at one exact path so that a request for anything else fails.
func open(browser context.Context, t *testing.T, reg *registry.Registry) (tab, *httptest.Server) {
	mux := http.NewServeMux()
	mux.Handle("/deep/down/limits", page.Handler(reg))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	ctx, stop := chromedp.NewContext(browser)
	t.Cleanup(stop)
	ctx, stop = context.WithTimeout(ctx, 4*monitortest.Patience)
	t.Cleanup(stop)
	b := tab{t, ctx}
	b.do(chromedp.Navigate(server.URL + "/deep/down/limits"))
	return b, server
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// sees waits until the first element that matches selector shows text.
func (b tab) sees(selector, text string) {
	b.t.Helper()
	var shown string
	for deadline := time.Now().Add(monitortest.Patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if shown = b.eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)); strings.Contains(shown, text) {
			return
		}
	}
	b.t.Fatalf("%s shows %q, want %q", selector, shown, text)
}

func (b tab) is(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := startBrowser(t)

	t.Run("the chart follows traffic and an edit", func(t *testing.T) {
		reg := monitortest.New(t, `{"resource":"order","count":10,"intervalSec":3600}`)
		b, server := open(browser, t, reg)
		b.sees(".words", "at most 10 calls an hour")
		b.sees(".chart", "limit 10")
		monitortest.Call(reg, 14, "order")
		b.sees(".figures .refused", "4 in all")
		monitortest.Apply(t, reg, `{"resource":"order","count":5,"intervalSec":3600}`)
		b.sees(".chart", "limit 5")
		b.sees("#recent", "order: 10 → 5 per hour")
		b.is(`document.querySelector("svg").ariaLabel.split(": ")[1]`, "10 admitted, 4 refused, limit 5")
		// The limit fell from the height of the admitted calls to half of it.
		b.is(`Math.round(10 * document.querySelector("path.limit").getBBox().height / document.querySelector(".area.admitted").getBBox().height)`, "5")
		b.is(`getComputedStyle(document.querySelector("main")).display`, "grid")

		server.Close()
		b.sees("#banners", "The service does not answer")
	})

	t.Run("banners give the cause", func(t *testing.T) {
		store := monitortest.StartEtcd(t)
		good := store.Put("a", `{"resource":"a","count":1}`)
		b, _ := open(browser, t, store.Open())
		b.sees("#documents", "version "+good)
		b.is(`document.querySelector("#banners").innerText`, "")

		bad := store.Put("a", `{"resource":"a","count":-1}`)
		b.sees("#banners", fmt.Sprintf("Version %s of /rules/a was refused. Version %s stays in force.", bad, good))
		b.sees("#banners pre", "count")
		b.sees("#documents", "version "+store.Put("a", `{"resource":"a","count":2}`))
		b.is(`document.querySelector("#banners").innerText`, "")

		store.Stop()
		b.sees("#banners", "The source is stale")
		b.is(`document.querySelector("#banners pre").innerText.length > 0`, "true")
		if err := store.Restart(); err != nil {
			t.Fatal(err)
		}
		b.sees("#health", "Up to date")
	})

	t.Run("a long cause unfolds, and stays so", func(t *testing.T) {
		store := memsource.New("memory://rules")
		store.Put("a", "[]")
		b, _ := open(browser, t, monitortest.Open(t, store))
		store.Put("a", strings.ReplaceAll(monitortest.Many(10), ":10,", ":-1,"))
		b.sees("#banners summary", "7 more lines")
		b.is(`document.querySelector("#banners").innerText.includes("rule 10")`, "false")
		b.do(chromedp.Click(chromedp.CSS("#banners summary")))
		store.Put("b", "[]")
		b.sees("#documents", "version 3")
		b.sees("#banners", "rule 10")
	})

	t.Run("missing documents hide no other banner", func(t *testing.T) {
		store := memsource.New("memory://rules")
		store.Put("a", "[]", "b", "[]", "c", "[]")
		b, _ := open(browser, t, monitortest.Open(t, store, monitortest.DeadRedis(t, "")))
		store.Wipe(watcher.Position{History: "second"})
		b.sees("#health", "Document missing")
		b.sees("#banners", "a is missing from the store. Version 1 stays in force.")
		b.sees("#banners", "More documents need attention")
		b.sees("#banners", "Redis is away")
		store.Put("a", "[]", "b", "[]", "c", "[]")
		b.sees("#health", "Redis is away")
	})

	t.Run("a start on the fallback rules, then on the snapshot", func(t *testing.T) {
		store, down := memsource.New("memory://rules"), memsource.Faults{Err: errors.New("no route")}
		store.Set(down)
		snapshot := filepath.Join(t.TempDir(), "snapshot")
		fallback, err := rules.Parse([]byte(`{"resource":"*","count":1}`))
		if err := errors.Join(err, os.WriteFile(snapshot, []byte("{"), 0o600)); err != nil {
			t.Fatal(err)
		}
		reg := monitortest.Open(t, store, registry.WithFallback(fallback), registry.WithSnapshot(snapshot))
		b, _ := open(browser, t, reg)
		for _, text := range []string{"The fallback rules hold", "no route", "given in code are in force", "The snapshot is unusable", "it is damaged"} {
			b.sees("#banners", text)
		}
		b.sees("#documents", "The fallback rules · 1 rule")
		b.is(`document.querySelector("#documents").innerText.includes("no document")`, "false")

		store.Put("a", `{"resource":"a","count":1}`)
		store.Set(memsource.Faults{})
		b.sees("#health", "Up to date")
		b.is(`document.querySelector("#banners").innerText`, "")

		store.Set(down)
		b, _ = open(browser, t, monitortest.Open(t, store, registry.WithSnapshot(snapshot)))
		b.sees("#banners", "The snapshot's rules hold")
		b.sees("#documents", "from the snapshot")
	})

	t.Run("Redis is away", func(t *testing.T) {
		reg := monitortest.New(t, `{"resource":"a","count":9,"clusterMode":true}`, monitortest.DeadRedis(t, ""))
		reg.Allow("a")
		b, _ := open(browser, t, reg)
		b.sees("#banners", "Redis is away")
		b.sees("#store", "1 call judged locally")
	})

	t.Run("names stay text", func(t *testing.T) {
		const name = `</script><img src=x onerror=alert(1)>订单`
		store := monitortest.StartEtcd(t)
		store.Put(name, fmt.Sprintf(`{"resource":%q,"id":%[1]q,"limitApp":%[1]q,"count":1}`, name))
		b, _ := open(browser, t, store.Open())
		store.Put(name, fmt.Sprintf(`{%q:1}`, name))
		for _, selector := range []string{"h3", ".title .pill", ".words", "#documents", "#recent", "#banners strong", "#banners pre:last-child"} {
			b.sees(selector, name)
		}
		b.is(`document.images.length`, "0")
	})

	t.Run("10000 rules", func(t *testing.T) {
		reg := monitortest.New(t, monitortest.Many(10_000))
		monitortest.Call(reg, 20, "/api/item/8123")
		b, _ := open(browser, t, reg)
		b.sees("#range", "1–25 of 10,000 rules")
		b.do(chromedp.EmulateViewport(375, 800))
		b.is(`document.documentElement.scrollWidth`, "375")
		b.do(chromedp.Click(chromedp.CSS("#next")))
		b.sees("h3", "/api/item/25")
		b.is(`document.querySelectorAll(".rule").length`, "25")
		b.do(chromedp.SendKeys(chromedp.CSS("#sort"), "Most r"))
		b.sees("h3", "/api/item/8123")
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "item/9999"))
		b.sees("#range", "1 found")
		b.sees("h3", "/api/item/9999")
		b.do(chromedp.SendKeys(chromedp.CSS("#search"), "x"))
		b.sees("#empty", "No rule matches")
	})
}
