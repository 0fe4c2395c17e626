package testenv

import (
	"flag"
	"log"
	"testing"
)

// RunSeeded is the TestMain of a package with rapid properties. It fixes their
// seed, which -rapid.seed on the command line still replaces.
func RunSeeded(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
