package redisstore

import (
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/redistest"
)

func TestOnlyAScanThatBeganAfterTheEditIsTrusted(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Admin()
	// The times are long, so that a slow machine changes no outcome.
	const minute, lease, pause = 60_000, 100, 10
	for name, c := range map[string]struct {
		scanner              string
		sinceScan, sinceEdit int // minutes
		want                 election
	}{
		"no scan":                       {"", 0, 1, elected},
		"a scan after the edit":         {"other", 1, 5, covered},
		"an old scan after the edit":    {"other", 20, 30, covered},
		"a fresh scan before the edit":  {"other", 5, 1, later},
		"an older scan before the edit": {"other", 20, 1, elected},
		"its own scan":                  {"self", 1, 5, elected},
	} {
		life := time.Duration(lease-c.sinceScan) * time.Minute
		if c.scanner != "" {
			client.Set(t.Context(), name, c.scanner, life)
		}
		got, err := client.Eval(t.Context(), electLua, []string{name}, "self", c.sinceEdit*minute, lease*minute, pause*minute).Text()
		if err != nil || election(got) != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
		scanner, left := client.Get(t.Context(), name).Val(), client.PTTL(t.Context(), name).Val()
		if began := scanner == "self" && left > (lease-1)*time.Minute; began != (c.want == elected) {
			t.Errorf("%s: the scanner is %q, for %v", name, scanner, left)
		}
	}
}
