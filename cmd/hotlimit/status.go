package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hotlimit/hotlimit/internal/printable"
	"github.com/hotlimit/hotlimit/internal/statusjson"
)

const (
	instancesAtOnce = 32
	maxReportBytes  = 64 << 20
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status URL...",
		Short: "Show which version of the rules each instance runs",
		Long: `Read the status page of each instance, and show which version of the rules it runs.

The exit status is 0 if all enforce the same rules, 1 if they disagree or the
source of one is stale, and 2 if one cannot be read.

For pages behind a login or a private authority, use the flags below, or
HOTLIMIT_STATUS_USERNAME, _PASSWORD, _CA_FILE, _CERT_FILE and _KEY_FILE.`,
		Example: "  hotlimit status http://127.0.0.1:8000/status http://127.0.0.1:8001/status",
		Args:    arguments(cobra.MinimumNArgs(1)),
		RunE:    func(cmd *cobra.Command, urls []string) error { return c.status(cmd.Context(), urls) },
	}
}

// An instance is what one status page said, or why it could not be read.
type instance struct {
	name string
	statusjson.Report
	err error
}

func (in *instance) documents() []statusjson.Document {
	if in.Source == nil {
		return nil
	}
	return in.Source.Documents
}

func (in *instance) stale() bool { return in.Source != nil && in.Source.Stale }

func (c *cli) status(ctx context.Context, urls []string) error {
	instances, err := c.readInstances(ctx, urls)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "INSTANCE\tVERSION\tRULES\tFINGERPRINT\tSTATE")
	var answered []*instance
	fingerprints, stale := map[string]bool{}, 0
	for _, in := range instances {
		if in.err != nil {
			fmt.Fprintf(table, "%s\t-\t-\t-\tno answer\n", in.name)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", in.name, in.version(), in.RuleCount, printable.Text(in.Fingerprint), in.state())
		answered, fingerprints[in.Fingerprint] = append(answered, in), true
		if in.stale() {
			stale++
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, in := range answered {
		for _, cause := range in.causes() {
			fmt.Fprintf(c.stdout, "%s: %s\n", in.name, strings.ReplaceAll(printable.Lines(cause), "\n", "\n    "))
		}
	}

	exit := exitOK
	if len(fingerprints) > 1 {
		printDifferences(c.stdout, answered)
		c.notef("the instances disagree: they enforce %d different sets of rules", len(fingerprints))
		exit = exitRefused
	}
	if stale > 0 {
		c.notef("the source is stale on %d of %d", stale, len(instances))
		exit = exitRefused
	}
	for _, in := range instances {
		if in.err != nil {
			c.notef("%s: %v", in.name, in.err)
			exit = exitTrouble
		}
	}
	if exit != exitOK {
		return reported(exit)
	}
	return nil
}

func (in *instance) version() string {
	switch documents := in.documents(); {
	case len(documents) > 1:
		return fmt.Sprintf("%d documents", len(documents))
	case len(documents) == 1 && documents[0].Version != "":
		return printable.Text(documents[0].Version)
	}
	return "none"
}

func (in *instance) state() string {
	var states []string
	if in.stale() {
		states = append(states, "stale")
	}
	if slices.ContainsFunc(in.documents(), func(d statusjson.Document) bool { return d.Refused != nil }) {
		states = append(states, "edit refused")
	}
	if slices.ContainsFunc(in.documents(), func(d statusjson.Document) bool { return d.Missing }) {
		states = append(states, "document missing")
	}
	if in.Source != nil && in.Source.Fallback {
		states = append(states, "fallback rules")
	}
	if in.Source != nil && in.Source.SnapshotError != "" {
		states = append(states, "no snapshot")
	}
	if in.Store != nil && in.Store.Fallback {
		states = append(states, "Redis away")
	}
	return cmp.Or(strings.Join(states, ", "), "ok")
}

// causes says what lies behind the states.
func (in *instance) causes() []string {
	var causes []string
	if in.stale() {
		since := "has not answered yet"
		if !in.Source.LastContact.IsZero() {
			since = fmt.Sprintf("last answered %v ago", in.Time.Sub(in.Source.LastContact).Round(time.Second))
		}
		causes = append(causes, fmt.Sprintf("%s %s: %s", in.Source.Location, since, in.Source.Error))
	}
	for _, d := range in.documents() {
		if d.Refused != nil {
			causes = append(causes, fmt.Sprintf("version %s of %s was refused: %s", d.Refused.Version, printable.Text(d.Name), d.Refused.Error))
		}
		if d.Missing {
			causes = append(causes, printable.Text(d.Name)+" is missing from the store, and its rules hold")
		}
	}
	if in.Source != nil && in.Source.SnapshotError != "" {
		causes = append(causes, "the snapshot is unusable: "+in.Source.SnapshotError)
	}
	if in.Store != nil && in.Store.Fallback {
		causes = append(causes, fmt.Sprintf("%s is away: %s", in.Store.Location, in.Store.LastError))
	}
	return causes
}

// printDifferences shows who runs which version of each document that differs.
// With one document, the table has said it all.
func printDifferences(w io.Writer, instances []*instance) {
	runners := map[string]map[string][]string{} // document, version, instances
	for _, in := range instances {
		for _, d := range in.documents() {
			if runners[d.Name] == nil {
				runners[d.Name] = map[string][]string{}
			}
			version := cmp.Or(d.Version, "none")
			runners[d.Name][version] = append(runners[d.Name][version], in.name)
		}
	}
	if len(runners) < 2 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(runners)) {
		for _, version := range slices.Sorted(maps.Keys(runners[name])) {
			if on := runners[name][version]; len(on) < len(instances) {
				fmt.Fprintf(w, "%s: version %s on %s\n", printable.Text(name), printable.Text(version), strings.Join(on, ", "))
			}
		}
	}
}

func (c *cli) readInstances(ctx context.Context, urls []string) ([]*instance, error) {
	// A store's login, which the environment may hold for all stores, must not go to every instance.
	own := *c
	own.getenv = func(name string) string {
		if !strings.HasPrefix(name, "HOTLIMIT_STATUS_") {
			return ""
		}
		return c.getenv(name)
	}
	login, err := own.accessTo("status")
	if err != nil {
		return nil, err
	}
	tlsConfig, err := login.tlsConfig()
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true}}

	pages := make([]*url.URL, len(urls))
	for i, written := range urls {
		if pages[i], err = pageURL(written, login); err != nil {
			return nil, fmt.Errorf("URL %d: %w", i+1, err)
		}
	}
	instances := make([]*instance, len(urls))
	var reads errgroup.Group
	reads.SetLimit(instancesAtOnce)
	for i, page := range pages {
		// The rest of the URL may hold a password or a token.
		in := &instance{name: printable.Text(page.Host + page.EscapedPath())}
		instances[i] = in
		reads.Go(func() error {
			in.err = c.inTime(ctx, func(ctx context.Context) error { return in.read(ctx, client, page) })
			return nil
		})
	}
	return instances, reads.Wait()
}

// pageURL returns the URL of a page's JSON, without the rules' counters.
func pageURL(written string, login access) (*url.URL, error) {
	switch {
	case strings.Contains(written, "://"):
	case login.tls:
		written = "https://" + written
	default:
		written = "http://" + written
	}
	page, err := url.Parse(written)
	if err != nil || page.Host == "" || page.Scheme != "http" && page.Scheme != "https" || strings.Contains(page.Path, "@") {
		return nil, errors.New("expected the address of a status page, such as http://127.0.0.1:8000/status")
	}
	if login.tls && page.Scheme == "http" {
		return nil, errors.New("TLS is asked for, but the URL starts with http://")
	}
	if page.User == nil && login.username != "" {
		page.User = url.UserPassword(login.username, login.password)
	}
	query := page.Query()
	query.Set("format", "json")
	query.Set("limit", "0")
	query.Del("documents")
	page.RawQuery = query.Encode()
	return page, nil
}

func (in *instance) read(ctx context.Context, client *http.Client, page *url.URL) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return errors.Unwrap(err) // a url.Error repeats the URL
	}
	request.Header.Set("Accept", "application/json") // a redirect may drop the query
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP status %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReportBytes))
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	switch err := json.Unmarshal(body, &in.Report); {
	case in.Format > statusjson.Format:
		return fmt.Errorf("the page has format %d; use a newer hotlimit", in.Format)
	case err != nil || in.Format != statusjson.Format || in.Fingerprint == "":
		return errors.New("this is not a hotlimit status page; give the URL that page.Handler is mounted at")
	}
	return nil
}
