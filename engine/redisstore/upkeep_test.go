package redisstore

import (
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/redistest"
)

func TestALostInstanceIsForgottenWithinFiveSeconds(t *testing.T) {
	if longest := lease + heartbeatEvery; longest > 5*time.Second {
		t.Errorf("it takes up to %v", longest)
	}
}

func TestOnlyAFinishedScanThatBeganAfterTheEditIsTrusted(t *testing.T) {
	t.Parallel()
	client := redistest.Start(t).Admin()
	// The times are in minutes, so that a slow machine changes no outcome.
	const minute, pause, elected = 60_000, 10, 1
	for name, c := range map[string]struct {
		scanner              string
		sinceScan, sinceEdit int64
		finished             bool
		want                 int64
	}{
		"no scan":                        {"", 0, 1, false, elected},
		"a finished scan after the edit": {"other", 1, 5, true, covered},
		"a running scan after the edit":  {"other", 20, 30, false, askAgain},
		"a fresh scan before the edit":   {"other", 5, 1, true, askAgain},
		"an older scan before the edit":  {"other", 20, 1, true, elected},
		"its own unfinished scan":        {"self", 1, 5, false, elected},
	} {
		began := client.Time(t.Context()).Val().UnixMilli() - c.sinceScan*minute
		if c.scanner != "" {
			client.HSet(t.Context(), name, "scanner", c.scanner, "began", began)
		}
		if c.finished {
			client.HSet(t.Context(), name, "finished", began)
		}
		got, err := client.Eval(t.Context(), electLua, []string{name}, "self", c.sinceEdit*minute, minute, pause*minute).Int64()
		if err != nil || min(got, elected) != c.want {
			t.Errorf("%s: got %d, %v, want %d", name, got, err, c.want)
		}
		if stored, _ := client.HGet(t.Context(), name, "began").Int64(); c.want == elected && (stored != got || client.PTTL(t.Context(), name).Val() <= 0) {
			t.Errorf("%s: elected at %d, but the hash says %d or does not expire", name, got, stored)
		}
	}
}
