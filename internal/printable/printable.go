// Package printable makes users' text safe to show in logs and terminals.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns s itself if every character of it is visible, and s quoted if not.
func Text(s string) string {
	if s == "" || !utf8.ValidString(s) || strings.ContainsFunc(s, isInvisible) {
		return strconv.Quote(s)
	}
	return s
}

func isInvisible(r rune) bool { return (r < ' ' || r > '~') && !strconv.IsPrint(r) }

// Excerpt is like Text, but shows only the start of a long s.
func Excerpt(s string) string {
	const longest = 100
	if len(s) > longest {
		s = strings.ToValidUTF8(s[:longest], "") + "…"
	}
	return Text(s)
}

// Lines returns text with its lines and tabs, and with every other invisible
// character as a \u escape. Inside a JSON string, that means the same.
func Lines(text string) string {
	var shown strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r == '\n' || r == '\t' || strconv.IsGraphic(r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}
