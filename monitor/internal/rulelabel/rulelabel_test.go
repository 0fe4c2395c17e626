package rulelabel_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hotlimit/hotlimit/monitor/internal/rulelabel"
	"github.com/hotlimit/hotlimit/rules"
)

func label(t rapid.TB, written ...string) ([]*rules.Rule, []rulelabel.Labels) {
	t.Helper()
	set, err := rules.Parse([]byte("[" + strings.Join(written, ",") + "]"))
	if err != nil {
		t.Fatal(err)
	}
	list := make([]*rules.Rule, set.Len())
	for i := range list {
		list[i] = set.At(i)
	}
	return list, rulelabel.Of(list)
}

func TestRuleLabelSaysOnlyWhatIsNeeded(t *testing.T) {
	for _, c := range []struct{ fields, want []string }{
		{[]string{`"count":5`}, []string{"rate"}},
		{[]string{`"count":9,"intervalSec":60,"algorithm":"token-bucket","shadow":true`}, []string{"rate"}},
		{[]string{`"count":5,"grade":0,"key":"ip"`}, []string{"concurrency key=ip"}},
		{[]string{`"count":5,"regex":true,"limitApp":"my app"`}, []string{`rate regex caller="my app"`}},
		{[]string{`"count":5,"strategy":1,"refResource":"b"`}, []string{"rate related=b"}},
		{[]string{`"count":5,"id":"x"`, `"count":50,"intervalSec":60,"id":"y"`}, []string{"rate", "rate"}},
		{[]string{`"count":5`, `"count":50,"intervalSec":60`}, []string{"rate interval=1s", "rate interval=60s"}},
		{[]string{`"count":1,"shadow":true`, `"count":9`, `"count":5`}, []string{"rate #3", "rate #2", "rate"}},
	} {
		var written, got []string
		for _, fields := range c.fields {
			written = append(written, `{"resource":"a",`+fields+`}`)
		}
		_, labels := label(t, written...)
		for _, l := range labels {
			got = append(got, l.Rule)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", written, got, c.want)
		}
	}
}

func TestLabelsAreUniqueAndIgnoreOrder(t *testing.T) {
	rule := rapid.Custom(func(t *rapid.T) string {
		pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "field") }
		return fmt.Sprintf(`{"resource":%q,"id":%q,"limitApp":%q,"count":%s,"intervalSec":%s,"shadow":%s%s}`,
			pick("a", "b"), pick("", "x"), pick("default", "c", "c #2", "c interval=1s", "c key=ip", `"c #2"`),
			pick("1", "2"), pick("1", "60"), pick("true", "false"),
			pick("", `,"key":"ip"`, `,"algorithm":"fixed-window"`, `,"key":"ip","skipMissingKey":true`))
	})
	rapid.Check(t, func(t *rapid.T) {
		byLabels := func(written []string) map[rulelabel.Labels]rules.Rule {
			list, labels := label(t, written...)
			found := map[rulelabel.Labels]rules.Rule{}
			for i, l := range labels {
				found[l] = *list[i]
			}
			if len(found) != len(list) {
				t.Fatalf("labels repeat: %q", labels)
			}
			return found
		}
		written := rapid.SliceOfN(rule, 20, 80).Draw(t, "rules")
		shuffled := rapid.Permutation(written).Draw(t, "shuffled")
		if !maps.EqualFunc(byLabels(written), byLabels(shuffled), func(a, b rules.Rule) bool { return a.String() == b.String() }) {
			t.Fatal("reordering moved a label to another rule")
		}
	})
}
