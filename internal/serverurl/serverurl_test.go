package serverurl_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hotlimit/hotlimit/internal/serverurl"
)

func TestAPasswordIsNeverRepeated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scheme := rapid.SampledFrom([]string{"", "http://", "ftp://"}).Draw(t, "scheme")
		addresses := []string{scheme + "me:hunter2" + rapid.String().Draw(t, "rest of the password") + "@host"}
		_, err := serverurl.Parse(addresses, false, "1")
		if err == nil || strings.Contains(err.Error()+serverurl.Hosts(addresses, "1"), "hunter2") {
			t.Fatalf("%v, %s", err, serverurl.Hosts(addresses, "1"))
		}
	})
}

func TestACompletedAddressStaysAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		address := rapid.StringMatching(`(https?://)?([a-z]{1,5}|\[::1\])(:[1-9][0-9]{0,3})?(/[a-z]{0,3})?`).Draw(t, "address")
		first, err := serverurl.Parse([]string{address}, rapid.Bool().Draw(t, "secure"), "8848")
		if err != nil || first[0].Port() == "" {
			t.Fatalf("%v, %v", first, err)
		}
		again, err := serverurl.Parse([]string{first[0].String()}, rapid.Bool().Draw(t, "secure again"), "1")
		if err != nil || again[0].String() != first[0].String() {
			t.Fatalf("%v became %v, %v", first, again, err)
		}
	})
}
