package ginlimit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/hotlimit/hotlimit/middleware/ginlimit"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// Each signed-in user has a quota of their own.
func ExampleMiddleware() {
	set, _ := rules.Parse([]byte(`{"resource": "/orders/:id", "count": 1, "intervalSec": 60, "key": "user"}`))
	reg := registry.New() // or registry.Open, to follow a store
	defer reg.Close()
	_ = reg.Apply(set)

	router := gin.New()
	router.Use(gin.BasicAuth(gin.Accounts{"a": "secret", "b": "secret"}))
	router.Use(ginlimit.Middleware(reg, ginlimit.WithKey("user", func(c *gin.Context) string {
		return c.GetString(gin.AuthUserKey)
	})))
	router.GET("/orders/:id", func(c *gin.Context) { c.Status(http.StatusOK) })

	for _, user := range []string{"a", "a", "b"} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders/7", nil)
		r.SetBasicAuth(user, "secret")
		router.ServeHTTP(w, r)
		fmt.Println(user, w.Code)
	}
	// Output:
	// a 200
	// a 429
	// b 200
}
