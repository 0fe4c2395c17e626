// Package bom turns a saved document into UTF-8.
package bom

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a copy of data without its byte-order mark, converted to
// UTF-8 if the mark says UTF-16. Other bytes are left as they are.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}
