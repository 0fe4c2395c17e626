// Package printable makes users' text safe to show in logs and terminals.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text returns s itself if every character of it is visible, and s quoted if not.
func Text(s string) string {
	if s == "" || !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// Excerpt is like Text, but shows only the start of a long s.
func Excerpt(s string) string {
	const longest = 100
	if len(s) > longest {
		s = strings.ToValidUTF8(s[:longest], "") + "…"
	}
	return Text(s)
}
