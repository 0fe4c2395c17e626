package sentinelbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/alibaba/sentinel-golang/ext/datasource"

	"github.com/hotlimit/hotlimit/watcher"
)

// readTimeout bounds the calls of Sentinel's interface, which take no context.
const readTimeout = 10 * time.Second

// A DataSource hands the documents of a [watcher.Source] to Sentinel's property
// handlers, and follows the source through outages. It is safe for concurrent use.
//
// Handlers never see a blank document or null, which Sentinel would read as "no
// rules". To clear the rules, write [] or delete the document.
type DataSource struct {
	// Logger hears of updates, refused documents and outages. Set it before
	// Initialize; nil means [slog.Default].
	Logger *slog.Logger

	src watcher.Source

	lifecycle sync.Mutex // held through Initialize and Close
	watcher   *watcher.Watcher

	mu       sync.Mutex // held while handlers run
	handlers []datasource.PropertyHandler
	content  []byte // what the handlers last accepted; nil if there is no document
	refused  error  // why they did not accept the latest state
}

var _ datasource.DataSource = (*DataSource)(nil)

// NewDataSource returns a data source that does nothing until [DataSource.Initialize].
// If src holds several documents, each is a JSON array, and handlers get them joined.
func NewDataSource(src watcher.Source, handlers ...datasource.PropertyHandler) *DataSource {
	d := &DataSource{src: src}
	for _, handler := range handlers {
		d.AddPropertyHandler(handler)
	}
	return d
}

// Initialize loads the rules and starts to follow them. It fails, and leaves
// nothing running, if the store does not answer in 10 s or its document is
// refused. A document that does not exist yet leaves Sentinel's rules as they are.
func (d *DataSource) Initialize() error {
	d.lifecycle.Lock()
	defer d.lifecycle.Unlock()
	if d.watcher != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	w := watcher.Start(d.src, d.deliver, watcher.Config{Logger: d.Logger})
	err := w.Ready(ctx)
	if err == nil {
		err = d.Err()
	}
	if err != nil {
		w.Close()
		return err
	}
	d.watcher = w
	return nil
}

// Close stops following the source. The rules stay in force.
func (d *DataSource) Close() error {
	d.lifecycle.Lock()
	defer d.lifecycle.Unlock()
	if d.watcher != nil {
		d.watcher.Close()
		d.watcher = nil
	}
	return nil
}

// Err returns why the latest document was refused, or nil if it is in force.
func (d *DataSource) Err() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.refused
}

// ReadSource returns what the store holds now, as handlers would get it: nil if
// there is no document, and an error if it is blank.
func (d *DataSource) ReadSource() ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	state, err := watcher.Read(ctx, d.src)
	if err != nil {
		return nil, err
	}
	return join(state.Documents)
}

// AddPropertyHandler adds handler, and hands it the document in force, if there is one.
// A handler must not call the data source.
func (d *DataSource) AddPropertyHandler(handler datasource.PropertyHandler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if handler == nil || slices.Contains(d.handlers, handler) {
		return
	}
	d.handlers = append(d.handlers, handler)
	if d.content == nil {
		return
	}
	if err := handler.Handle(d.content); err != nil {
		d.refuse(err)
	}
}

// RemovePropertyHandler removes handler. The rules that it loaded stay.
func (d *DataSource) RemovePropertyHandler(handler datasource.PropertyHandler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handlers = slices.DeleteFunc(d.handlers, func(h datasource.PropertyHandler) bool { return h == handler })
}

func (d *DataSource) deliver(state watcher.State) {
	d.mu.Lock()
	defer d.mu.Unlock()
	content, err := join(state.Documents)
	if err == nil && (content != nil || d.content != nil) {
		for _, handler := range d.handlers {
			err = errors.Join(err, handler.Handle(content))
		}
	}
	if err != nil {
		d.refuse(err)
		return
	}
	d.content, d.refused = content, nil
	switch {
	case content == nil:
		d.log().Warn("no document of Sentinel rules exists")
	case slices.ContainsFunc(state.Documents, func(doc watcher.Document) bool { return doc.Missing }):
		d.log().Warn("a document of Sentinel rules is missing from the store; its rules hold until it is written again")
	default:
		d.log().Info("Sentinel rules loaded")
	}
}

func (d *DataSource) refuse(cause error) {
	d.refused = fmt.Errorf("refused the Sentinel rules at %s: %w", d.src.Location(), cause)
	d.log().Error("Sentinel rules refused; the last good ones hold", "error", cause)
}

func (d *DataSource) log() *slog.Logger {
	return cmp.Or(d.Logger, slog.Default()).With("source", d.src.Location())
}
