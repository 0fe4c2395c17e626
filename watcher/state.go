package watcher

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Read connects to src, reads it once and disconnects, with no retry. The
// documents are sorted by name. Give ctx a deadline.
func Read(ctx context.Context, src Source) (State, error) {
	conn, err := src.Connect(ctx)
	if err != nil {
		return State{}, readError(src, err)
	}
	defer conn.Close()
	state, err := conn.Read(ctx)
	if err != nil {
		return State{}, readError(src, err)
	}
	return state.tidied(), nil
}

func readError(src Source, cause error) error {
	return fmt.Errorf("cannot read %s: %w", src.Location(), cause)
}

// tidied returns s with its documents sorted, and a version on each.
func (s State) tidied() State {
	s.Documents = slices.SortedFunc(slices.Values(s.Documents), byName)
	for i, doc := range s.Documents {
		if doc.Version == "" {
			s.Documents[i].Version = Digest(doc.Data)
		}
	}
	return s
}

// followedBy returns what holds once the store has answered with next: its
// documents, plus those of s that were lost rather than deleted. Both states
// are tidy. interrupted says that an error came between the two.
func (s State) followedBy(next State, interrupted bool) State {
	deleted := !next.Reset && s.Position.leadsTo(next.Position, interrupted)
	present := next.Documents
	for _, doc := range s.Documents {
		if deleted && !doc.Missing {
			continue
		}
		if _, found := slices.BinarySearchFunc(present, doc, byName); !found {
			doc.Missing = true
			next.Documents = append(next.Documents, doc)
		}
	}
	slices.SortFunc(next.Documents, byName)
	return next
}

// leadsTo reports whether a deletion could lie between p and next.
func (p Position) leadsTo(next Position, interrupted bool) bool {
	if p.History == "" || next.History == "" {
		return !interrupted
	}
	return p.History == next.History && p.Revision < next.Revision
}

func byName(a, b Document) int { return cmp.Compare(a.Name, b.Name) }

func sameDocument(a, b Document) bool {
	return a.Name == b.Name && a.Version == b.Version && a.Missing == b.Missing && bytes.Equal(a.Data, b.Data)
}
