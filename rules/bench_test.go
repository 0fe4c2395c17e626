package rules

import (
	"fmt"
	"testing"
)

const plainRule = `{"resource": "/api/item/%d", "limitApp": "default", "count": 100, "grade": 1}`

func BenchmarkParse(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			data := []byte(numbered(n, plainRule))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkPair(b *testing.B) {
	old, next := mustParse(b, numbered(10_000, plainRule)), mustParse(b, numbered(10_000, plainRule))
	for b.Loop() {
		Pair(old, next)
	}
}

func BenchmarkRefusePastLimit(b *testing.B) {
	for name, document := range pastLimits {
		b.Run(name, func(b *testing.B) {
			data := []byte(document())
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(data); err == nil {
					b.Fatal("accepted")
				}
			}
		})
	}
}
