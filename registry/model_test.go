package registry_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/registry"
)

// modelRule is the naive model of one rule: a log of every call for a window,
// and whole millionths of a token, added tick by tick, for a bucket.
type modelRule struct {
	algorithm      string // or "concurrency"
	perUser        bool
	count, seconds int
	users          map[string]*modelUser
}

type modelUser struct {
	log      []time.Duration
	tokens   int
	inFlight int
}

const (
	modelTick  = 50 * time.Millisecond
	modelToken = 1_200_000 // divides by the ticks in every interval that is drawn
)

var modelUsers = []string{"A", "B"}

func (m *modelRule) json() string {
	text := fmt.Sprintf(`{"resource":"a","count":%d,"intervalSec":%d,"algorithm":%q`, m.count, m.seconds, m.algorithm)
	if m.algorithm == "concurrency" {
		text = fmt.Sprintf(`{"resource":"a","count":%d,"grade":0`, m.count)
	}
	if m.perUser {
		text += `,"key":"user"`
	}
	return text + "}"
}

func (m *modelRule) user(name string) *modelUser {
	if !m.perUser {
		name = ""
	}
	if m.users[name] == nil {
		m.users[name] = &modelUser{tokens: m.count * modelToken}
	}
	return m.users[name]
}

func (m *modelRule) room(name string) int {
	switch u := m.user(name); m.algorithm {
	case "concurrency":
		return m.count - u.inFlight
	case "token-bucket":
		return u.tokens / modelToken
	default:
		return m.count - len(u.log)
	}
}

func (m *modelRule) tick(now time.Duration) {
	interval := time.Duration(m.seconds) * time.Second
	for _, u := range m.users {
		u.tokens = min(m.count*modelToken, u.tokens+m.count*modelToken/int(interval/modelTick))
		if m.algorithm == "fixed-window" && now%interval == 0 {
			u.log = nil
		}
	}
	m.expire(now)
}

func (m *modelRule) expire(now time.Duration) {
	for _, u := range m.users {
		for m.algorithm == "sliding-window" && len(u.log) > 0 && u.log[0] <= now-time.Duration(m.seconds)*time.Second {
			u.log = u.log[1:]
		}
	}
}

type model struct {
	now   time.Duration
	rules []*modelRule
}

// take charges every rule or none.
func (m *model) take(name string, cost int, holds bool) bool {
	for _, rule := range m.rules {
		if rule.room(name) < cost {
			return false
		}
	}
	for _, rule := range m.rules {
		u := rule.user(name)
		u.tokens -= cost * modelToken
		for range cost {
			u.log = append(u.log, m.now)
		}
		if holds {
			u.inFlight += cost
		}
	}
	return true
}

func (m *model) json() string {
	var texts []string
	for _, rule := range m.rules {
		texts = append(texts, rule.json())
	}
	return "[" + strings.Join(texts, ",") + "]"
}

// edit draws a new count and interval, and sometimes a new algorithm, for one rule.
func (m *model) edit(random *rand.Rand) {
	rule := m.rules[random.IntN(len(m.rules))]
	count, seconds, algorithm := 3+random.IntN(8), 1+random.IntN(3), rule.algorithm
	if algorithm != "concurrency" && !rule.perUser && random.IntN(3) == 0 {
		algorithm, seconds = rateAlgorithms[random.IntN(3)], min(seconds, rule.seconds)
	}
	for name, u := range rule.users {
		if algorithm != rule.algorithm {
			room := max(0, min(rule.room(name), count))
			u.tokens, u.log = room*modelToken, nil
			for range count - room {
				u.log = append(u.log, m.now)
			}
		}
		u.tokens = min(u.tokens, count*modelToken)
	}
	rule.count, rule.seconds, rule.algorithm = count, seconds, algorithm
	rule.expire(m.now)
}

// The registry must answer random calls, costs, releases, waits and edits as the model does.
func TestAgainstANaiveModel(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := new(model)
		for i, algorithm := range []string{rateAlgorithms[random.IntN(3)], rateAlgorithms[random.IntN(2)], "concurrency"} {
			if i == int(seed%3) || random.IntN(2) == 0 {
				rule := &modelRule{algorithm: algorithm, perUser: i == 1 || i == 2 && seed%2 == 0, count: 5, seconds: 1, users: map[string]*modelUser{}}
				rule.user("")
				m.rules = append(m.rules, rule)
			}
		}
		onFakeClock(t, fmt.Sprint("seed ", seed), m.json(), func(r *rig) { runAgainstModel(r, m, random) })
	}
}

func runAgainstModel(r *rig, m *model, random *rand.Rand) {
	var releases []func()
	keep := func(permit registry.Permit, name string, cost int) {
		releases = append(releases, func() {
			permit.Release()
			for _, rule := range m.rules {
				rule.user(name).inFlight -= cost
			}
		})
	}
	disturb := func() {
		switch n := random.IntN(10); {
		case n == 0:
			m.edit(random)
			r.edit(m.json())
		case n < 4 && len(releases) > 0:
			releases[0]()
			releases = releases[1:]
		default:
			time.Sleep(modelTick)
			m.now += modelTick
			for _, rule := range m.rules {
				rule.tick(m.now)
			}
		}
	}
	for step := range 300 {
		name, cost := modelUsers[random.IntN(2)], 1+random.IntN(3)
		attrs := []registry.Attr{user(name), registry.Cost(cost)}
		expect := func(got, want bool) {
			r.t.Helper()
			if got != want {
				r.t.Fatalf("step %d at %v, cost %d for %s under %s: admitted is %v", step, m.now, cost, name, m.json(), got)
			}
		}
		switch random.IntN(8) {
		case 0, 1:
			expect(r.Allow("a", attrs...), m.take(name, cost, false))
		case 2:
			permit, err := r.Acquire(r.t.Context(), "a", attrs...)
			if expect(err == nil, m.take(name, cost, true)); err == nil {
				keep(permit, name, cost)
			}
		case 3:
			// The waiter must go in the very tick in which the model has room, and not before.
			ctx, cancel := context.WithCancel(r.t.Context())
			granted := make(chan registry.Permit, 1)
			go func() {
				if permit, err := r.Wait(ctx, "a", attrs...); err == nil {
					granted <- permit
				}
			}()
			for patience := random.IntN(40); ; patience-- {
				synctest.Wait()
				fits := m.take(name, cost, true)
				if expect(len(granted) == 1, fits); fits {
					keep(<-granted, name, cost)
				}
				if fits || patience == 0 || m.rules[0].algorithm == "token-bucket" {
					break // a bucket's waiter goes between ticks, where the model cannot follow
				}
				disturb()
			}
			cancel()
			synctest.Wait()
		default:
			disturb()
		}
	}
}
