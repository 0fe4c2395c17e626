// Package rules reads, validates and describes rule documents.
//
// A document is a JSON array of rules, or one rule. A rule is Java Sentinel's
// flow rule plus a few more fields; Sentinel's parameter and gateway rules and
// sentinel-golang's flow, isolation and hotspot rules are translated to it.
// [Parse] accepts a document whole or not at all. docs/rules.md lists every field.
package rules

// The limits on a document.
const (
	// MaxDocumentSize is the size in bytes of the largest document that Parse reads.
	MaxDocumentSize = 16 << 20

	maxDepth         = 16
	maxRules         = 100_000
	maxValuesInRule  = 250_000
	maxPerResource   = 1_000
	maxRegexRules    = 1_000
	maxRegexSteps    = 5_000
	maxUnknownNames  = 1_000
	maxNameBytes     = 1_024
	maxCapacity      = 1e12
	maxProblemsShown = 20
)
