package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/watcher"
)

// A location is a place that holds documents.
type location struct {
	name string // safe to print
	// read returns the documents that exist now: none, one, or several if many is set.
	read func(context.Context) ([]watcher.Document, error)
	// swap stores text if the document is still old, which is nil if there was
	// none. Otherwise it returns errConflict. It is nil where push cannot write.
	swap func(ctx context.Context, old *watcher.Document, text []byte) error

	many  bool // an etcd prefix, or a list of names
	local bool // a file or standard input
}

// storeLocation reads through the source that a service would use.
func storeLocation(src watcher.Source, many bool) *location {
	return &location{name: printable.Text(src.Location()), many: many, read: func(ctx context.Context) ([]watcher.Document, error) {
		state, err := watcher.Read(ctx, src)
		if many && len(state.Absent) > 0 && len(state.Documents) > 0 {
			return nil, fmt.Errorf("%s: %w named %s", src.Location(), errAbsent, strings.Join(state.Absent, ", "))
		}
		return state.Documents, err
	}}
}

// locations parses arguments. It does not contact a store.
func (c *cli) locations(args []string) ([]*location, error) {
	if first := slices.Index(args, "-"); first >= 0 && slices.Contains(args[first+1:], "-") {
		return nil, errors.New("standard input can be read only once")
	}
	all := make([]*location, len(args))
	for i, arg := range args {
		var err error
		if all[i], err = c.location(arg); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (c *cli) location(arg string) (*location, error) {
	scheme, rest, isURL := strings.Cut(arg, "://")
	switch scheme = strings.ToLower(scheme); {
	case arg == "-":
		return streamLocation(c.stdin), nil
	case !isURL:
		return fileLocation(arg), nil
	case scheme == "file":
		return fileLocation(rest), nil
	}
	store, ok := stores[scheme]
	if !ok {
		return nil, fmt.Errorf("%s:// is not a kind of location: use a file, -, etcd://, nacos:// or apollo://", scheme)
	}
	address, err := parseAddress(rest, store.parameters)
	if err != nil {
		return nil, fmt.Errorf("%w; the form is %s", err, store.form)
	}
	access, err := c.accessTo(scheme)
	if err != nil {
		return nil, err
	}
	place, err := store.open(address, access)
	if errors.Is(err, errForm) {
		return nil, fmt.Errorf("%w; the form is %s", err, store.form)
	}
	return place, err
}

// stores are the kinds of location that have a scheme.
var stores = map[string]struct {
	form       string
	parameters []string
	open       func(address, access) (*location, error)
}{
	"etcd":   {"etcd://host:2379/key", []string{"key"}, etcdLocation},
	"nacos":  {"nacos://host:8848/GROUP/dataId?namespace=ID", []string{"namespace", "grpcPort", "contextPath"}, nacosLocation},
	"apollo": {"apollo://host:8080/APP/CLUSTER/rules.json", []string{"key", "label"}, apolloLocation},
}

var (
	errForm   = errors.New("the location is incomplete or malformed")
	errAbsent = errors.New("there is no document")
)

// An address is what follows the scheme of a location.
type address struct {
	hosts []string
	path  string
	query url.Values
}

// parseAddress never repeats its input, which may hold a password.
func parseAddress(written string, parameters []string) (address, error) {
	if strings.Contains(written, "@") {
		return address{}, errors.New("a location holds no credentials: use --username and HOTLIMIT_PASSWORD (write an @ in a name as %40)")
	}
	// The hosts are a list, which package url does not take.
	end := strings.IndexAny(written+"/", "/?")
	hosts := strings.Split(written[:end], ",")
	rest, err := url.Parse("//host" + written[end:])
	if err != nil || slices.Contains(hosts, "") || strings.Contains(written, "#") {
		return address{}, errForm
	}
	query, err := url.ParseQuery(rest.RawQuery)
	if err != nil {
		return address{}, errForm
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(parameters, name) {
			return address{}, fmt.Errorf("unknown parameter %q in the location (known: %s)", name, strings.Join(parameters, ", "))
		}
		if len(query[name]) > 1 {
			return address{}, fmt.Errorf("the location gives %q twice", name)
		}
	}
	return address{hosts, rest.Path, query}, nil
}

// segments returns the parts of the path, if it has n and none is empty.
func (a address) segments(n int) ([]string, error) {
	parts := strings.Split(strings.TrimPrefix(a.path, "/"), "/")
	if len(parts) != n || slices.Contains(parts, "") {
		return nil, errForm
	}
	return parts, nil
}
