package prom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/hotlimit/hotlimit/registry"
)

type sourceMetrics struct {
	applied, refused, stale, lastContact family
	version, documentRefused, missing    family
}

func newSourceMetrics(all *families) sourceMetrics {
	return sourceMetrics{
		applied:         all.counter("source_updates_applied", "Updates of a document that took effect, deletions included.", "source"),
		refused:         all.counter("source_updates_refused", "Updates of a document that were refused.", "source"),
		stale:           all.gauge("source_stale", "1 while the source cannot be read, so that edits do not arrive.", "source"),
		lastContact:     all.gauge("source_last_contact_timestamp_seconds", "When the source last answered, in Unix time; 0 if it never has.", "source"),
		version:         all.gauge("document_info", "Always 1. The label gives the version in force.", "source", "document", "version"),
		documentRefused: all.gauge("document_refused", "1 while the source holds a version of the document that was refused.", "source", "document"),
		missing:         all.gauge("document_missing", "1 if the source came back without the document, whose rules still hold.", "source", "document"),
	}
}

func (m *sourceMetrics) collect(out chan<- prometheus.Metric, s *registry.SourceStatus) {
	source := text(s.Location)
	out <- m.applied.of(float64(s.Applied), source)
	out <- m.refused.of(float64(s.Refused), source)
	out <- m.stale.of(oneIf(s.Stale), source)
	out <- m.lastContact.of(float64(max(0, s.LastContact.Unix())), source)
	for _, d := range s.Documents {
		name := text(d.Name)
		if d.Version != "" {
			out <- m.version.of(1, source, name, text(d.Version))
		}
		out <- m.documentRefused.of(oneIf(d.Refused != nil && d.Refused.Current), source, name)
		out <- m.missing.of(oneIf(d.Missing), source, name)
	}
}
