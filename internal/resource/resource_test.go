package resource

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"
)

func TestSpellingsOfOneResource(t *testing.T) {
	for want, spellings := range map[Pattern][]string{
		{Name: "createOrder"}:                   {"createOrder", " createOrder\t"},
		{Name: "GET:http://example.test/a//b"}:  {"GET:http://example.test/a//b"},
		{Name: "cache:/users"}:                  {"cache:/users"},
		{Name: "/api/order"}:                    {"/api/order", "/api//order/", "/api/%6Frder", "/api/x/../order"},
		{Name: "/v1/books:search"}:              {"/v1/books:search"},
		{Method: "GET", Name: "/api/order"}:     {"GET:/api/order", "GET /api/order", "get: /api/order"},
		{Kind: Template, Name: "/users/{}/car"}: {"/users/{id}/car", "/users/:name/car/"},
		{Kind: Template, Name: "/api/**"}:       {"/api/**", "/api/**/"},
		{Kind: All, Name: "*"}:                  {"*", " * "},
	} {
		for _, written := range spellings {
			if got, err := Parse(written); got != want || err != nil {
				t.Errorf("Parse(%q) = %+v, %v; want %+v", written, got, err, want)
			}
		}
	}
}

func TestPathsThatCouldNeverMatchAreRefused(t *testing.T) {
	for _, written := range []string{"/api/*", "/api/**/x", "/files/*.png", "/a/{id}.json", "/a/{rest...}", "/search?q=1"} {
		if got, err := Parse(written); err == nil {
			t.Errorf("Parse(%q) = %+v", written, got)
		}
	}
}

func TestAPlainNameNeedsNoSplitting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"/", "/", "/abc", "/abcdefg", "a", "b", ".", "..", " ", ":", "GET", "?", "%41", "\u00a0", "单"}
	plain := 0
	for range 100_000 {
		var called string
		for range random.IntN(8) {
			called += parts[random.IntN(len(parts))]
		}
		if IsPlain(called) {
			plain++
			method, name := splitMethod(strings.TrimSpace(called))
			if method != "" || name != called || IsPath(name) && (path.Clean(name) != name || strings.ContainsAny(name, "?%")) {
				t.Fatalf("%q passes as plain", called)
			}
		}
	}
	if plain < 10_000 {
		t.Errorf("only %d names were plain", plain)
	}
}
