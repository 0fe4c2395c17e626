package sentinelbridge

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/alibaba/sentinel-golang/core/base"

	"github.com/hotlimit/hotlimit/internal/guard"
)

// inputKeys reads keys from an entry's arguments and attachments.
type inputKeys struct{ input *base.SentinelInput }

func (k inputKeys) Key(name string) string {
	if suffix, ok := strings.CutPrefix(name, "arg"); ok {
		if position, err := strconv.Atoi(suffix); err == nil && position >= 0 && position < len(k.input.Args) {
			return keyText(k.input.Args[position])
		}
	}
	if strings.HasPrefix(name, guard.HeaderPrefix) {
		for key, value := range k.input.Attachments {
			if key, ok := key.(string); ok && strings.EqualFold(key, name) {
				return keyText(value)
			}
		}
	}
	return k.attachment(name)
}

func (k inputKeys) attachment(name string) string { return keyText(k.input.Attachments[name]) }

// keyText spells a value as a rule's overrides would.
func keyText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []byte:
		return string(value)
	case float64: // such as an id from JSON, which must not get an exponent
		return strconv.FormatFloat(value, 'f', -1, 64)
	default:
		return fmt.Sprint(value)
	}
}
