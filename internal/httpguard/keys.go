package httpguard

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/hotlimit/hotlimit/internal/guard"
)

// Key returns the value in r of any key that a rule can name, but for "ip".
// Each is the value that net/http gives a handler.
func Key(r *http.Request, name string) string {
	if guard.IsHostKey(name) {
		return guard.Host(cmp.Or(r.Host, r.URL.Host))
	}
	switch kind, field, _ := strings.Cut(name, ":"); kind {
	case "header":
		return guard.First(r.Header[field])
	case "query":
		return queryValue(r.URL.RawQuery, field)
	case "cookie":
		return Cookie(r, field)
	}
	return ""
}

// Cookie returns the value of r's first cookie of that name, or "".
func Cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// queryValue is [url.URL.Query] and Get, without building a map of every parameter.
func queryValue(query, name string) string {
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if key, err := url.QueryUnescape(key); err != nil || key != name || strings.Contains(pair, ";") {
			continue
		}
		if value, err := url.QueryUnescape(value); err == nil {
			return value
		}
	}
	return ""
}

func clientAddress(r *http.Request, proxies *guard.Proxies) string {
	peer := guard.WithoutPort(r.RemoteAddr)
	if _, unix := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); unix {
		peer = guard.UnixPeer
	}
	return proxies.Client(peer, func(name string) []string { return r.Header[name] })
}
