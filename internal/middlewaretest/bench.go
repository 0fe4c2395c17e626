package middlewaretest

import "net/http"

// OpenPerIP is a per-address rule that no benchmark reaches.
const OpenPerIP = `{"id":"orders","resource":"/shop.Orders/Create","count":1e9,"key":"ip"}`

// Discard is a response that keeps only its headers, for benchmarks.
type Discard http.Header

// Header returns the headers, which the caller clears between requests.
func (d Discard) Header() http.Header { return http.Header(d) }

func (Discard) Write(body []byte) (int, error) { return len(body), nil }

// WriteHeader does nothing.
func (Discard) WriteHeader(int) {}
