package apollo

import "testing"

// The expected value is the one that Apollo's Java client computes.
func TestSignature(t *testing.T) {
	got := signature("df23df3f59884980844ff3dada30fa97", "1576478257344", "/configs/100004458/default/application?ip=10.0.0.1")
	if want := "EoKyziXvKqzHgwx+ijDJwgVTDgE="; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
