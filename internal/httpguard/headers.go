package httpguard

import (
	"net/http"
	"strconv"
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

// setQuotaHeaders describes the quota in d. It writes the two structured fields
// into one string, and the X- headers are the numbers within it.
func setQuotaHeaders(h http.Header, d *registry.Decision) {
	var buffer [192]byte
	b := guard.AppendLabel(buffer[:0], d.Rule)
	label := len(b)

	b, limit := appendParameter(b, 'q', d.Limit)
	if d.Rule.Grade == rules.Concurrency {
		b = append(b, `;qu="concurrent-requests"`...)
	} else {
		b, _ = appendParameter(b, 'w', max(1, seconds(d.Window)))
	}
	policyEnd := len(b)

	b, remaining := appendParameter(append(b, b[:label]...), 'r', d.Remaining)
	wait := d.Reset
	if wait <= 0 && !d.Admitted() {
		wait = guard.RetryAfter(d)
	}
	b, reset := appendParameter(b, 't', seconds(wait))

	text := string(b)
	values := &[...]string{text[:policyEnd], text[policyEnd:], limit.in(text), remaining.in(text), reset.in(text)}
	// Each slice is full, so that adding to one header cannot overwrite the next.
	h[policyHeader], h[stateHeader] = values[0:1:1], values[1:2:2]
	h[limitHeader], h[remainingHeader], h[resetHeader] = values[2:3:3], values[3:4:4], values[4:5:5]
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
