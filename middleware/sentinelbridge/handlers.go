package sentinelbridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/system"
	"github.com/alibaba/sentinel-golang/ext/datasource"
)

// BreakerRules returns a handler for a JSON array of Sentinel's circuit breaker
// rules. It refuses a whole document for an unknown field or an invalid rule,
// where Sentinel's own handler would drop that rule and report success.
func BreakerRules() datasource.PropertyHandler {
	return datasource.NewCircuitBreakerRulesHandler(strictParser(func(rule *circuitbreaker.Rule) error {
		if rule.Strategy > circuitbreaker.ErrorCount {
			return fmt.Errorf("unknown strategy %d", rule.Strategy)
		}
		return circuitbreaker.IsValidRule(rule)
	}))
}

// SystemRules is [BreakerRules] for Sentinel's system rules.
func SystemRules() datasource.PropertyHandler {
	return datasource.NewSystemRulesHandler(strictParser(system.IsValidSystemRule))
}

func strictParser[Rule any](validate func(*Rule) error) datasource.PropertyConverter {
	return func(content []byte) (any, error) {
		if len(content) == 0 {
			return nil, nil // Sentinel's word for a deleted document
		}
		elements, err := splitArray(content)
		if err != nil {
			return nil, fmt.Errorf("the document %w", err)
		}
		parsed := make([]*Rule, len(elements))
		for i, element := range elements {
			decoder := json.NewDecoder(bytes.NewReader(element))
			decoder.DisallowUnknownFields()
			switch err = decoder.Decode(&parsed[i]); {
			case err != nil:
			case parsed[i] == nil:
				err = errors.New("null is not a rule")
			default:
				err = validate(parsed[i])
			}
			if err != nil {
				return nil, fmt.Errorf("rule %d: %w", i+1, err)
			}
		}
		return parsed, nil
	}
}
