package httplimit_test

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/hotlimit/hotlimit/middleware/httplimit"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

func ExampleMiddleware() {
	set, err := rules.Parse([]byte(`{"id": "orders", "resource": "/api/order", "count": 2, "intervalSec": 60, "key": "ip"}`))
	if err != nil {
		log.Fatal(err)
	}
	reg := registry.New() // or registry.Open, to follow a store
	if err := reg.Apply(set); err != nil {
		log.Fatal(err)
	}
	defer reg.Close()

	mux := http.NewServeMux()
	mux.HandleFunc("/api/order", func(http.ResponseWriter, *http.Request) {})
	handler := httplimit.Middleware(reg)(mux)

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/order", nil))
		fmt.Println(w.Code, w.Header().Get("RateLimit-Policy"), w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 "orders";q=2;w=60 1
	// 200 "orders";q=2;w=60 0
	// 429 "orders";q=2;w=60 0
}

func ExampleTransport() {
	downstream := httptest.NewServer(http.NotFoundHandler())
	defer downstream.Close()

	set, _ := rules.Parse(fmt.Appendf(nil, `{"resource": %q, "count": 1, "intervalSec": 60}`, downstream.Listener.Addr()))
	reg := registry.New()
	defer reg.Close()
	_ = reg.Apply(set)

	client := &http.Client{Transport: httplimit.Transport(reg, nil)}
	for range 2 {
		response, err := client.Get(downstream.URL)
		if err == nil {
			response.Body.Close()
		}
		fmt.Println("refused:", errors.Is(err, registry.ErrLimited))
	}
	// Output:
	// refused: false
	// refused: true
}
