// Package page serves a registry's state as a read-only web page, and as JSON.
package page

import (
	"crypto/sha256"
	_ "embed" // for the assets
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/hotlimit/hotlimit/registry"
)

var (
	//go:embed assets/page.html
	skeleton string
	//go:embed assets/page.css
	style string
	//go:embed assets/text.js
	textScript string
	//go:embed assets/chart.js
	chartScript string
	//go:embed assets/rules.js
	rulesScript string
	//go:embed assets/source.js
	sourceScript string
	//go:embed assets/main.js
	mainScript string
)

// Handler serves the status page of reg. The page is one document that fetches
// only its own URL, so it works under any path and behind any proxy. With
// "?format=json", or "Accept: application/json", the answer is its data.
//
// It shows no credential and no key value, but it does show the rules, and has
// no login: serve it where only operators can reach it, outside the limiter.
func Handler(reg *registry.Registry) http.Handler {
	script := `"use strict";` + textScript + chartScript + rulesScript + sourceScript + mainScript
	// A browser hashes inline text after it has turned CRLF, as in a checkout on Windows, into LF.
	inline := func(text string) string {
		sum := sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return &handler{
		reg:  reg,
		html: strings.NewReplacer("{{style}}", style, "{{script}}", script).Replace(skeleton),
		policy: "default-src 'none'; base-uri 'none'; form-action 'none'; connect-src 'self'; img-src data:; " +
			"style-src " + inline(style) + "; script-src " + inline(script),
	}
}

type handler struct {
	reg          *registry.Registry
	html, policy string
	catalogs     catalogCache
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", h.policy)
	switch values := r.URL.Query(); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "the status page is read-only", http.StatusMethodNotAllowed)
	case values.Get("format") == "json" || strings.HasPrefix(r.Header.Get("Accept"), "application/json"):
		q, err := parseQuery(values)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		header.Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(h.report(q)) // fails only if the client has gone
	default:
		header.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, h.html)
	}
}
