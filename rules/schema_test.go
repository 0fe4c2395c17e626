package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"
)

func compileSchema(t *testing.T, pointer string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("schema.json" + pointer)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(t tester, schema *jsonschema.Schema, document string) error {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return schema.Validate(value)
}

func TestSchemaHasOurFieldsAndDefaults(t *testing.T) {
	properties := compileSchema(t, "#/definitions/rule").Properties
	var names []string
	for _, f := range slices.Concat(ownFields, noteFields, []*field{ipField}) {
		names = append(names, f.name)
	}
	if got := slices.Sorted(maps.Keys(properties)); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		t.Fatalf("the schema has %v, the parser %v", got, names)
	}
	for _, f := range ownFields {
		got, want := "", f.initial
		if initial := properties[f.name].Default; initial != nil {
			got = fmt.Sprint(*initial)
		}
		if f == queueingField {
			want = formatNumber(ownFormat.queueingMs)
		}
		if got != want {
			t.Errorf("%s: the schema's default is %q, the parser's %q", f.name, got, want)
		}
	}
}

func TestSchemaHasOurRanges(t *testing.T) {
	schema := compileSchema(t, "")
	// With these beside it, each field is read.
	beside := map[*field]string{
		countField:    `"id": 1`,
		warmUpField:   `"count": 1, "controlBehavior": 1`,
		queueingField: `"count": 1, "controlBehavior": 2`,
		fallbackField: `"count": 1, "clusterMode": true`,
	}
	for _, f := range ownFields {
		if f.tag == "" {
			continue
		}
		others, ok := beside[f]
		if !ok {
			others = `"count": 1, "refResource": "b", "algorithm": "leaky-bucket"`
		}
		for number := range strings.FieldsSeq("-1 0 9e-7 1e-6 0.0009 0.001 0.5 1 2 3 4 2678400 2678401 1e8 100000001 2678400000 2678400001 1e12 1000000000001") {
			document := on(fmt.Sprintf("%s, %q: %s", others, f.name, number))
			if _, err := Parse([]byte(document)); (err == nil) != (validate(t, schema, document) == nil) {
				t.Errorf("the schema disagrees on %s; the parser says %v", document, err)
			}
		}
	}
}

func TestSchemaAgreesWithParse(t *testing.T) {
	schema := compileSchema(t, "")
	rapid.Check(t, func(t *rapid.T) {
		for _, rule := range rapid.SliceOfN(anyRule, 10, 10).Draw(t, "rules") {
			set, err := Parse([]byte(rule))
			if err != nil {
				if validate(t, schema, rule) == nil {
					t.Fatalf("the schema allows %s, but: %v", rule, err)
				}
			} else if err := validate(t, schema, mustMarshal(t, set)); err != nil {
				t.Fatalf("the schema refuses %s: %v", mustMarshal(t, set), err)
			}
		}
	})
}
