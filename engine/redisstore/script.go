package redisstore

import (
	"cmp"
	"context"
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"regexp"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed algorithms.lua
	algorithmsLua string
	//go:embed general.lua
	generalLua string
	//go:embed take.lua
	takeLua string
	//go:embed heartbeat.lua
	heartbeatLua string
	//go:embed elect.lua
	electLua string
)

// A script is Lua that Redis caches by its digest.
type script struct{ source, digest string }

// newScript replaces each constant of source with its value. A local that a
// function uses would cost an allocation on every run.
func newScript(source string) script {
	declaration := regexp.MustCompile(`(?m)^local ([A-Z_]+) = (\S+).*$`)
	values := map[string]string{}
	for _, match := range declaration.FindAllStringSubmatch(source, -1) {
		values[match[1]] = match[2]
	}
	source = regexp.MustCompile(`\b[A-Z_]+\b`).ReplaceAllStringFunc(declaration.ReplaceAllString(source, ""), func(name string) string {
		return cmp.Or(values[name], name)
	})
	sum := sha1.Sum([]byte(source))
	return script{source, hex.EncodeToString(sum[:])}
}

// once is a command that go-redis must not send again: Redis may have run it.
type once struct{ *redis.StringCmd }

func (once) NoRetry() bool { return true }

func (r *request) command(ctx context.Context, verb, script string, now int64) once {
	args := append(make([]any, 0, 4+len(r.keys)), verb, script, len(r.keys))
	for _, key := range r.keys {
		args = append(args, key)
	}
	cmd := redis.NewStringCmd(ctx, append(args, r.encode(now))...)
	cmd.SetFirstKeyPos(3)
	return once{cmd}
}

// run sends requests in one round trip, and fills in the answers of their calls.
func (s *Store) run(ctx context.Context, client redis.UniversalClient, requests []request) error {
	missed, err := s.evaluate(ctx, client, requests, "evalsha", s.take.digest)
	if err == nil && len(missed) > 0 {
		_, err = s.evaluate(ctx, client, missed, "eval", s.take.source)
	}
	return err
}

// evaluate returns the requests that did not run because Redis lacks the script.
func (s *Store) evaluate(ctx context.Context, client redis.UniversalClient, requests []request, verb, script string) (missed []request, err error) {
	now := s.now()
	commands := make([]once, len(requests))
	for i := range requests {
		commands[i] = requests[i].command(ctx, verb, script, now)
	}
	if len(commands) == 1 {
		commands[0].SetErr(client.Process(ctx, commands[0]))
	} else {
		// Each command keeps its own error.
		pipeline := client.Pipeline()
		for _, cmd := range commands {
			_ = pipeline.Process(ctx, cmd)
		}
		_, _ = pipeline.Exec(ctx)
	}
	for i, cmd := range commands {
		reply, err := cmd.Bytes()
		if err == nil {
			err = requests[i].decode(reply)
		} else if verb == "evalsha" && redis.HasErrorPrefix(err, "NOSCRIPT") {
			missed, err = append(missed, requests[i]), nil
		}
		if err != nil {
			return nil, err
		}
	}
	return missed, nil
}
