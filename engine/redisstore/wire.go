package redisstore

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

// An action is what the script does with a claim. With no bit set it only looks.
type action uint8

const (
	refuses     action = 1 << iota // refuse the call unless the cost fits
	charges                        // charge the cost if it fits and the call is admitted
	forced                         // the cost is usage from an outage: it always fits
	provisional                    // the charge may be refunded, so refusals that follow may not stand
	refunds                        // undo the charge that the term's answer reports
	extends                        // charge nothing, but keep the usage under this version, as the one used last
)

const answerBytes = 37

// An answer is what the script said of one term.
type answer struct {
	fit          bool
	provisional  bool
	remaining    int64
	grows, retry time.Duration
	clock        float64 // Redis's, in microseconds
}

// encodeVersion packs what the script needs to know of a limit. Equal limits
// give equal bytes on every instance.
func encodeVersion(spec engine.Spec, tie int) string {
	b := binary.LittleEndian.AppendUint16([]byte{byte(spec.Algorithm)}, uint16(tie))
	interval := microseconds(spec.Interval)
	return string(appendNumbers(b, interval, float64(spec.Size()), math.Ceil(microseconds(spec.Span())), interval/spec.Count))
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func appendNumbers(b []byte, numbers ...float64) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(n))
	}
	return b
}

// A request is one run of the script.
type request struct {
	keys []string
	// Calls that ask the same are sent once, with their number.
	groups [][]*call
}

// A planner sorts calls into requests. It is reused from batch to batch.
type planner struct {
	sharded bool // a request may name one key only
	places  map[string]place
}

func newPlanner(sharded bool) *planner { return &planner{sharded, map[string]place{}} }

// A place is where a key is among the requests, and the last group that named it.
type place struct{ request, key, group int }

func (p *planner) plan(calls []*call) []request {
	clear(p.places)
	var requests []request
	for i, c := range calls {
		if at, ok := p.places[c.terms[0].key]; ok {
			if group := &requests[at.request].groups[at.group]; c.repeats((*group)[0]) {
				*group = append(*group, c)
				continue
			}
		}
		var at place
		for j := range c.terms {
			t := &c.terms[j]
			var known bool
			if at, known = p.places[t.key]; !known {
				if p.sharded {
					requests = append(requests, request{})
				} else if requests == nil {
					requests = []request{{keys: make([]string, 0, len(calls)), groups: make([][]*call, 0, len(calls))}}
				}
				at.request = len(requests) - 1
				r := &requests[at.request]
				r.keys = append(r.keys, t.key)
				at.key = len(r.keys)
			}
			at.group = len(requests[at.request].groups)
			p.places[t.key], t.keyNumber = at, uint16(at.key)
		}
		requests[at.request].groups = append(requests[at.request].groups, calls[i:i+1:i+1])
	}
	return requests
}

// repeats reports whether c asks exactly what first does. Paced calls never
// do, since each has its own turn.
func (c *call) repeats(first *call) bool {
	if len(c.terms) != len(first.terms) {
		return false
	}
	for i := range c.terms {
		a, b := &c.terms[i], &first.terms[i]
		if a.limit != b.limit || a.key != b.key || a.cost != b.cost || a.action != b.action ||
			a.action == refunds || a.limit.spec.Algorithm == engine.LeakyBucket {
			return false
		}
	}
	return true
}

func (r *request) encode(now int64) []byte {
	b := make([]byte, 0, 66*len(r.groups))
	for _, group := range r.groups {
		c := group[0]
		b = binary.LittleEndian.AppendUint16(b, uint16(len(group)))
		b = binary.LittleEndian.AppendUint16(b, uint16(len(c.terms)))
		for i := range c.terms {
			t := &c.terms[i]
			// Time spent waiting for a batch counts as waiting, or round trips would cap a fast pace.
			when := math.Floor(microseconds(t.waited + time.Duration(now-c.began)))
			if t.action == refunds {
				when = t.answer.clock
			}
			b = binary.LittleEndian.AppendUint16(b, t.keyNumber)
			b = append(append(b, byte(t.action)), t.limit.version...)
			b = appendNumbers(b, float64(t.cost), math.Floor(microseconds(time.Duration(now-t.plan.since))), when)
		}
	}
	return b
}

func (r *request) decode(reply []byte) error {
	for _, group := range r.groups {
		for i := range group[0].terms {
			if len(reply) < answerBytes {
				return fmt.Errorf("the script's reply is cut short at %d bytes", len(reply))
			}
			number := func(n int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(reply[5+8*n:])) }
			admitted, fit := int(binary.LittleEndian.Uint16(reply)), int(binary.LittleEndian.Uint16(reply[2:]))
			last := answer{
				provisional: reply[4] != 0,
				remaining:   int64(number(0)),
				grows:       time.Duration(number(1)) * time.Microsecond,
				retry:       time.Duration(number(2)) * time.Microsecond,
				clock:       number(3),
			}
			for n, c := range group {
				t := &c.terms[i]
				c.admitted, t.answer, t.later = n < admitted, last, 0
				t.answer.fit = n < fit || n >= admitted && last.retry == 0
				if t.action&charges != 0 {
					t.later = int64(max(0, min(admitted, fit)-1-n)) * t.cost
				}
			}
			reply = reply[answerBytes:]
		}
	}
	return nil
}
