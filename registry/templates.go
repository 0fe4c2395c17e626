package registry

import (
	"slices"
	"strings"

	"github.com/hotlimit/hotlimit/internal/resource"
)

// A node is a place in a tree of templates, which branches where their texts part.
type node struct {
	text     string // leads here from the parent; empty after a wildcard
	initials string // the first byte of each child's text
	children []*node

	// Only a node at the end of a segment has these.
	any  *node
	end  *route // templates that end here
	tail *route // templates that end here in "/**"
}

func (n *node) insert(template string, rt *route) {
	template, hasTail := strings.CutSuffix(template, "/"+resource.AnyTail)
	for {
		literal, rest, more := strings.Cut(template, "/"+resource.AnySegment)
		if n = n.descend(literal); !more {
			break
		}
		if n.any == nil {
			n.any = new(node)
		}
		n, template = n.any, rest
	}
	if hasTail {
		n.tail, rt.sibling = rt, n.tail
	} else {
		n.end, rt.sibling = rt, n.end
	}
}

// descend returns the node that text leads to, and adds it if there is none.
func (n *node) descend(text string) *node {
	for text != "" {
		i := strings.IndexByte(n.initials, text[0])
		if i < 0 {
			leaf := &node{text: text}
			n.initials, n.children = n.initials+text[:1], append(n.children, leaf)
			return leaf
		}
		child, common := n.children[i], 1
		for common < min(len(text), len(child.text)) && text[common] == child.text[common] {
			common++
		}
		if common < len(child.text) {
			n.children[i] = &node{text: text[:common], initials: child.text[common : common+1], children: []*node{child}}
			child.text = child.text[common:]
		}
		n, text = n.children[i], text[common:]
	}
	return n
}

// match appends the templates below n that match the rest of a path.
func (n *node) match(found []match, rest string, call *Call) []match {
	for n != nil {
		var afterSegment string
		var wildcard *node
		if rest == "" || rest[0] == '/' {
			found = n.tail.appendFor(found, call)
			if len(rest) <= 1 {
				return n.end.appendFor(found, call)
			}
			if wildcard = n.any; wildcard != nil {
				if end := strings.IndexByte(rest[1:], '/'); end >= 0 {
					afterSegment = rest[1+end:]
				}
			}
		}
		child := n.childFor(rest)
		if child == nil {
			n, rest = wildcard, afterSegment
			continue
		}
		if wildcard != nil {
			found = wildcard.match(found, afterSegment, call)
		}
		n, rest = child, rest[len(child.text):]
	}
	return found
}

// childFor returns the child whose text starts rest, or nil.
func (n *node) childFor(rest string) *node {
	// On so few bytes, a loop is faster than a call to IndexByte.
	for i := range len(n.initials) {
		if n.initials[i] == rest[0] && strings.HasPrefix(rest, n.children[i].text) {
			return n.children[i]
		}
	}
	return nil
}

// matchAlso adds the templates that another reading of the call's path meets.
// Routers hand "/users/.." and "/users/a%2Fb" to "/users/{id}", so its rules must apply.
func (n *node) matchAlso(found []match, path string, call *Call) []match {
	if !resource.IsPath(path) {
		return found
	}
	known := len(found)
	found = n.match(found, path, call)
	fresh := slices.DeleteFunc(found[known:], func(m match) bool { return slices.Contains(found[:known], m) })
	return found[:known+len(fresh)]
}
