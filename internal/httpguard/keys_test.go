package httpguard

import (
	"math/rand/v2"
	"net/url"
	"testing"
)

// A client that could make the limiter and the handler read different values
// would have a fresh quota for every request.
func TestQueryValueIsWhatAHandlerReads(t *testing.T) {
	pieces := []string{"a", "a=", "&a=", "b", "=", "&", ";", "+", "%", "%61", "%26", "%3D", "%zz", "1"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		var u url.URL
		for range random.IntN(10) {
			u.RawQuery += pieces[random.IntN(len(pieces))]
		}
		for _, name := range []string{"a", "a b", "a;"} {
			if got, want := queryValue(u.RawQuery, name), u.Query().Get(name); got != want {
				t.Fatalf("%q in %q: got %q, want %q", name, u.RawQuery, got, want)
			}
		}
	}
}
