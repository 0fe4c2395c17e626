package httpguard

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// The names are in canonical form, so they go straight into the map.
const (
	limitHeader      = "X-Ratelimit-Limit"
	remainingHeader  = "X-Ratelimit-Remaining"
	resetHeader      = "X-Ratelimit-Reset"
	policyHeader     = "Ratelimit-Policy"
	stateHeader      = "Ratelimit"
	retryAfterHeader = "Retry-After"
)

// A sheet's blocks serve a few dozen responses each. They are small, since a
// header that someone keeps, keeps its block.
const textBlock, valuesBlock = 1024, 127 // with the allocator's header, 127 strings fill 2 KiB

// A sheet is the memory that header values are cut from, so that a response
// needs no allocation of its own. What is cut is never written again.
type sheet struct {
	text   strings.Builder
	values []string

	// The last policy, which the next response is likely to share.
	quota                quota
	label, policy, limit string
}

type quota struct {
	rule   *rules.Rule
	limit  int64
	window time.Duration
}

// setQuota describes the quota in d. The X- headers are the numbers within the
// two structured fields.
func (s *sheet) setQuota(h http.Header, d *registry.Decision) {
	if q := (quota{d.Rule, d.Limit, d.Window}); q != s.quota {
		s.writePolicy(q)
	}
	wait := d.Reset
	if wait <= 0 && !d.Admitted() {
		wait = guard.RetryAfter(d)
	}
	var buffer [64]byte
	b, remaining := appendParameter(append(buffer[:0], s.label...), 'r', d.Remaining)
	b, reset := appendParameter(b, 't', seconds(wait))
	state := s.cut(b)

	h[policyHeader], h[stateHeader] = s.value(s.policy), s.value(state)
	h[limitHeader], h[remainingHeader], h[resetHeader] = s.value(s.limit), s.value(remaining.in(state)), s.value(reset.in(state))
}

func (s *sheet) writePolicy(q quota) {
	var buffer [128]byte
	b := guard.AppendLabel(buffer[:0], q.rule)
	label := span{0, len(b)}
	b, limit := appendParameter(b, 'q', q.limit)
	if q.rule.Grade == rules.Concurrency {
		b = append(b, `;qu="concurrent-requests"`...)
	} else {
		b, _ = appendParameter(b, 'w', max(1, seconds(q.window)))
	}
	s.quota, s.policy = q, s.cut(b)
	s.label, s.limit = label.in(s.policy), limit.in(s.policy)
}

// cut returns b as a string.
func (s *sheet) cut(b []byte) string {
	if s.text.Cap()-s.text.Len() < len(b) {
		s.text.Reset()
		s.text.Grow(textBlock)
	}
	start := s.text.Len()
	s.text.Write(b)
	return s.text.String()[start:]
}

// value returns a slice that is full, so adding to its header cannot overwrite another.
func (s *sheet) value(text string) []string {
	if len(s.values) == 0 {
		s.values = make([]string, valuesBlock)
	}
	value := s.values[:1:1]
	value[0], s.values = text, s.values[1:]
	return value
}

func setRetryAfter(h http.Header, d *registry.Decision) {
	h[retryAfterHeader] = []string{strconv.FormatInt(seconds(guard.RetryAfter(d)), 10)}
}

// seconds rounds up, so that a client which waits that long is not early.
func seconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/time.Second) + 1
}

type span struct{ start, end int }

func (s span) in(text string) string { return text[s.start:s.end] }

// appendParameter appends ";name=value", and says where the value is.
func appendParameter(b []byte, name byte, value int64) ([]byte, span) {
	b = append(b, ';', name, '=')
	start := len(b)
	b = strconv.AppendInt(b, value, 10)
	return b, span{start, len(b)}
}
