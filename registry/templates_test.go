package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func fitsTemplate(template, path []string) bool {
	switch {
	case len(template) == 0:
		return len(path) == 0
	case template[0] == "**":
		return true
	}
	return len(path) > 0 && (template[0] == "{id}" || template[0] == path[0]) && fitsTemplate(template[1:], path[1:])
}

func TestAPathMeetsExactlyTheTemplatesThatFitIt(t *testing.T) {
	// The words start alike, and the last two part inside a character.
	words := []string{"a", "ab", "abc", "ac", "b", "é", "è"}
	paths := rapid.SliceOfN(rapid.SampledFrom(words), 0, 4)
	templates := rapid.Custom(func(t *rapid.T) []string {
		segments := rapid.SliceOfN(rapid.SampledFrom(append(words, "{id}", "{id}", "{id}")), 0, 3).Draw(t, "segments")
		if rapid.Bool().Draw(t, "subtree") {
			segments = append(segments, "**")
		}
		return segments
	})
	spell := func(segments []string) string { return "/" + strings.Join(segments, "/") }
	rapid.Check(t, func(rt *rapid.T) {
		written := rapid.SliceOfNDistinct(templates, 1, 30, spell).Draw(rt, "templates")
		var document []string
		for _, template := range written {
			document = append(document, fmt.Sprintf(`{"resource":%q,"count":100}`, spell(template)))
		}
		r := newRig(t, "["+strings.Join(document, ",")+"]")
		defer r.Close()
		want, got := make([]uint64, len(written)), make([]uint64, len(written))
		for _, path := range rapid.SliceOfN(paths, 1, 50).Draw(rt, "paths") {
			r.Allow(spell(path))
			for i, template := range written {
				if fitsTemplate(template, path) {
					want[i]++
				}
			}
		}
		for _, status := range r.Status().Rules {
			got[slices.IndexFunc(written, func(template []string) bool { return spell(template) == status.Rule.Resource })] = status.Admitted
		}
		if !slices.Equal(got, want) {
			rt.Fatalf("the rules met %v calls, want %v", got, want)
		}
	})
}
