package redisstore_test

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/registry"
)

// Running instances hold such keys and values, so these literals never change.
// Each value is a header, a limit of 10 in 30 days, and its usage. It was written
// on 1 January 2100, and the quota's clock goes on from there.
func TestStateOfFormat1IsRead(t *testing.T) {
	t.Parallel()
	const key = "hotlimit:v1:shop|wtAOmnuD_lqM:{hi4hSMdHxjOqkjwAy6hg}"
	for _, stored := range []struct {
		algorithm, usage string
		left             int
		retryDays        time.Duration
		value            []string
	}{
		{sliding, "4 calls 10 days ago and 3 now", 3, 20, []string{
			"010100008007ba4d262d4300000000000000000000000000000000",
			"000000000000eaf9db82420000000000002440000000eaf9db824200000010c32c4e42",
			"008007ba4d262d4300000000000008400000000000001c40008007ba4d262d4380961ab9042b2d43100000003465bb242d430000000000001040",
		}},
		{fixed, "6 calls, 22 days into the window", 4, 8, []string{
			"010100008007ba4d262d4300000000000000000000000000000000",
			"010000000000eaf9db82420000000000002440000000eaf9db824200000010c32c4e42",
			"008007ba4d262d4300000000000000000000000000001840008007ba4d262d4380961ab9042b2d430000",
		}},
		{bucket, "2 tokens", 2, 3, []string{
			"010100008007ba4d262d4300000000000000000000000000000000",
			"020000000000eaf9db82420000000000002440000000eaf9db824200000010c32c4e42",
			"008007ba4d262d4300000000000000400000000000000000008007ba4d262d4380961ab9042b2d430000",
		}},
		{paced, "2 calls owed", 0, 6, []string{
			"010100008007ba4d262d4300000000000000000000000000000000",
			"030000000000eaf9db82420000000000002440000000eaf9db824200000010c32c4e42",
			"008007ba4d262d4300000000000000400000000000000000008007ba4d262d4380961ab9042b2d432800008007ba4d262d430000000000000000008007ba4d262d4300000000000000400000000000000000",
		}},
	} {
		t.Run(stored.algorithm+" with "+stored.usage, func(t *testing.T) {
			value, err := hex.DecodeString(strings.Join(stored.value, ""))
			if err != nil {
				t.Fatal(err)
			}
			server := redistest.Start(t)
			server.Admin().Set(t.Context(), key, value, time.Hour)
			in := join(t, single(server.Addr()), monthly(stored.algorithm, 10, perUser), redisstore.WithPrefix("shop"))
			in.want(stored.left, 20, "r", user("A"))
			_, err = in.Acquire(t.Context(), "r", user("A"))
			refusal, ok := errors.AsType[*registry.Refusal](err)
			if !ok || refusal.RetryAfter().Round(time.Hour) != stored.retryDays*24*time.Hour {
				t.Errorf("got %v, want a retry in %d days", err, stored.retryDays)
			}
		})
	}
}
