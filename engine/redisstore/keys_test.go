package redisstore_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/internal/redistest"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/file"
)

func TestKeysCarryFormatAndPrefixAndExpire(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const rule = `{"resource":"r","count":0.1,"intervalSec":100,"algorithm":"token-bucket","key":"user"}`
	in := join(t, single(server.Addr()), rule, redisstore.WithPrefix("shop {a}*"))
	in.want(1, 2, "r", user("secret {b}"))
	in.awaitRedis()
	join(t, single(server.Addr()), rule, redisstore.WithPrefix("shop")).want(1, 2, "r", user("secret {b}"))

	form := regexp.MustCompile(`^hotlimit:v1:shop(%20%7Ba%7D%2A)?\|(\{instances\}|[\w-]{12}:\{[\w-]{20}\})$`)
	keys := server.Admin().Keys(t.Context(), "*").Val()
	for _, key := range keys {
		ttl := server.Admin().PTTL(t.Context(), key).Val()
		if !form.MatchString(key) || ttl <= 0 || ttl > 1010*time.Second || !strings.HasSuffix(key, "{instances}") && ttl < 980*time.Second {
			t.Errorf("key %q expires in %v", key, ttl)
		}
	}
	if len(keys) < 3 {
		t.Errorf("keys: %q", keys)
	}
}

func TestPrefixDefaultsToTheMainModule(t *testing.T) {
	t.Parallel()
	in := join(t, single(redistest.Start(t).Addr()), "", redisstore.WithPrefix(""))
	if got := in.store().Prefix; got != "hotlimit:v1:github.com/hotlimit/hotlimit|" {
		t.Errorf("prefix %q", got)
	}
}

func TestServicesWithOtherSourcesShareNothing(t *testing.T) {
	t.Parallel()
	client, dir := redistest.Start(t).Admin(), t.TempDir()
	open := func(name string) instance {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(monthly(sliding, 5, `,"clusterMode":true`)), 0o600); err != nil {
			t.Fatal(err)
		}
		reg, err := registry.Open(t.Context(), file.New(path), registry.WithLogger(slog.New(slog.DiscardHandler)),
			registry.WithStore(redisstore.New(client, redisstore.WithTimeout(patience))))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { reg.Close() })
		return instance{Registry: reg, t: t}
	}
	open("shop.json").want(3, 3, "r")
	open("mail.json").want(5, 9, "r")
	open("shop.json").want(2, 9, "r")
}
