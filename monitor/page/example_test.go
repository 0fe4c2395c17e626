package page_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/hotlimit/hotlimit/monitor/page"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

func ExampleHandler() {
	set, err := rules.Parse([]byte(`{"resource": "/api/order", "count": 100}`))
	if err != nil {
		panic(err)
	}
	reg := registry.New()
	defer reg.Close()
	if err := reg.Apply(set); err != nil {
		panic(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/status", page.Handler(reg))

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/status?format=json", nil))
	var report struct {
		Rules []struct{ Resource, Words string }
	}
	if err := json.NewDecoder(answer.Body).Decode(&report); err != nil {
		panic(err)
	}
	fmt.Println(report.Rules)
	// Output: [{/api/order at most 100 calls a second; the rest are refused}]
}
