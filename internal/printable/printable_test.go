package printable

import (
	"strings"
	"testing"
)

func TestInvisibleCharactersAreShown(t *testing.T) {
	for _, test := range []struct{ got, want string }{
		{Text("GET /下单"), "GET /下单"},
		{Text(""), `""`},
		{Text("a\nb\x1b\u202e"), `"a\nb\x1b\u202e"`},
		{Text("\x9b"), `"\x9b"`},
		{Excerpt(strings.Repeat("下", 40)), strings.Repeat("下", 33) + "…"},
		{Lines("a\r\n\tb\r\x1b\U000e0001"), "a\n\tb" + `\u000d\u001b\udb40\udc01`},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}
