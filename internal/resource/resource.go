// Package resource reads resource names, so that rules and calls agree on what
// a name means.
package resource

import (
	"errors"
	"net/url"
	"path"
	"strings"
)

// Kind is the shape of a Pattern.
type Kind uint8

// The shapes of a Pattern.
const (
	Exact    Kind = iota // one name or path
	Template             // a path with AnySegment in it, or one that ends in AnyTail
	All                  // "*"
)

// The wildcard segments in the Name of a Template.
const (
	AnySegment = "{}"
	AnyTail    = "**"
)

// A Pattern is the canonical form of a rule's resource: every spelling of one
// resource gives the same value.
type Pattern struct {
	Kind   Kind
	Method string // empty: any method
	Name   string
}

// String returns the pattern as a rule could write it.
func (p Pattern) String() string {
	if p.Method == "" {
		return p.Name
	}
	return p.Method + ":" + p.Name
}

// Parse reads the resource of a rule that is not a regular expression. It
// refuses a path that no request could match as its author meant.
func Parse(written string) (Pattern, error) {
	if IsPath(written) && IsPlain(written) && !hasWildcard(written) {
		return Pattern{Name: written}, nil
	}
	method, name := splitMethod(strings.TrimSpace(written))
	if name == "*" {
		return Pattern{Kind: All, Name: name}, nil
	}
	if !IsPath(name) {
		return Pattern{Name: name}, nil
	}
	if strings.Contains(name, "?") {
		return Pattern{}, errors.New(`paths are matched without the query; to limit by a parameter, use "key": "query:NAME"`)
	}
	pattern := Pattern{Method: method, Name: path.Clean(unescape(name))}
	if !hasWildcard(pattern.Name) {
		return pattern, nil
	}
	segments := strings.Split(pattern.Name, "/")
	for i, segment := range segments {
		switch {
		case segment == AnyTail && i == len(segments)-1:
			pattern.Kind = Template
		case isParameter(segment):
			pattern.Kind, segments[i] = Template, AnySegment
		case strings.ContainsAny(segment, "*{}"):
			return Pattern{}, errors.New(`a wildcard is a whole segment: "{name}" for any one, or a final "/**" for all below; for anything else, set "regex": true`)
		}
	}
	pattern.Name = strings.Join(segments, "/")
	return pattern, nil
}

func hasWildcard(path string) bool { return strings.ContainsAny(path, "{:*") }

func isParameter(segment string) bool {
	if name, ok := strings.CutPrefix(segment, ":"); ok {
		return name != ""
	}
	name, opened := strings.CutPrefix(segment, "{")
	name, closed := strings.CutSuffix(name, "}")
	return opened && closed && !strings.ContainsAny(name, "{}*") && !strings.HasSuffix(name, "...")
}

// Split reads a name that code passes: it separates the method, if there is
// one, and gives a path decoded, cleaned and without its query.
func Split(called string) (method, name string) {
	method, name = splitMethod(strings.TrimSpace(called))
	if IsPath(name) && !IsPlain(name) {
		name, _, _ = strings.Cut(name, "?")
		name = path.Clean(unescape(name))
	}
	return method, name
}

// IsPath reports whether name, which has no method, is an HTTP path.
func IsPath(name string) bool { return name != "" && name[0] == '/' }

// splitMethod separates "GET:/path" and "GET /path". Any other name has no method.
func splitMethod(name string) (method, rest string) {
	slash := strings.IndexByte(name, '/')
	end := slash
	for end > 0 && (name[end-1] == ':' || name[end-1] == ' ') {
		end--
	}
	if end < slash {
		for _, known := range [...]string{"GET", "POST", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"} {
			if len(known) == end && strings.EqualFold(name[:end], known) {
				return known, name[slash:]
			}
		}
	}
	return "", name
}

// unescape decodes a path. A stray "%" is text.
func unescape(escaped string) string {
	if decoded, err := url.PathUnescape(escaped); err == nil {
		return decoded
	}
	return escaped
}

// Segments decodes a path but for its encoded slashes, which separate nothing.
func Segments(escaped string) string {
	return unescape(strings.ReplaceAll(strings.ReplaceAll(escaped, "%2F", "%252F"), "%2f", "%252F"))
}
