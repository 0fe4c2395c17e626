package guard

import (
	"time"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

// maxLabel keeps a long id from overflowing a proxy's buffer for response headers.
const maxLabel = 128

// RetryAfter returns the wait to advise after a refusal. When only a release or
// an edit can let the call pass, no time is known, and it advises one second.
func RetryAfter(d *registry.Decision) time.Duration {
	if d.RetryAfter <= 0 {
		return max(time.Second, d.Reset)
	}
	return max(d.RetryAfter, d.Reset)
}

// AppendLabel appends the rule's id, or else its resource, as a structured-field
// string (RFC 9651), which holds only printable ASCII. Other bytes, and those that
// would need a backslash, are percent-encoded.
func AppendLabel(b []byte, rule *rules.Rule) []byte {
	const hex = "0123456789ABCDEF"
	label := rule.Label()
	b = append(b, '"')
	for i, end := 0, len(b)+maxLabel; i < len(label) && len(b) < end; i++ {
		if c := label[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '%' {
			b = append(b, '%', hex[c>>4], hex[c&0xf])
		} else {
			b = append(b, c)
		}
	}
	return append(b, '"')
}
