// Package apollotest is a double of an Apollo config service, for tests. It
// follows Apollo's guide for clients in other languages.
package apollotest

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

// The one application and cluster that a double knows.
const (
	AppID   = "shop"
	Cluster = "default"
)

const pollHold = 60 * time.Second

// Options are the optional settings of [Start].
type Options struct {
	Secret      string      // an access key that every request must be signed with
	TLS         *tls.Config // serve HTTPS
	Incremental bool        // send only the differences to a client that names its release
	// StaleCache serves a namespace's first release to any client that does not
	// quote the newest notification.
	StaleCache bool
}

// A Double holds namespaces. It is safe for concurrent use.
type Double struct {
	server  *httptest.Server
	options Options

	mu       sync.Mutex
	releases map[string][]release // by namespace, oldest first
	lastID   int64
	written  chan struct{} // closed and replaced by each write
	override http.Handler
}

type release struct {
	id    int64
	items map[string]string // nil once the namespace is deleted
}

type notification struct {
	Namespace string   `json:"namespaceName"`
	ID        int64    `json:"notificationId"`
	Messages  messages `json:"messages"`
}

type messages struct {
	Details map[string]int64 `json:"details"`
}

// Start starts an empty double on loopback. It stops when the test ends.
func Start(t testing.TB, options Options) *Double {
	d := &Double{options: options, releases: map[string][]release{}, written: make(chan struct{})}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /configs/"+AppID+"/"+Cluster+"/{namespace}", d.serveRelease)
	routes.HandleFunc("GET /notifications/v2", d.servePoll)
	d.server = httptest.NewUnstartedServer(d.guard(routes))
	d.server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	if d.server.TLS = options.TLS; options.TLS != nil {
		d.server.StartTLS()
	} else {
		d.server.Start()
	}
	t.Cleanup(func() {
		d.server.CloseClientConnections() // or Close waits for the polls
		d.server.Close()
	})
	return d
}

// Addr returns the double's address, as "127.0.0.1:PORT".
func (d *Double) Addr() string { return d.server.Listener.Addr().String() }

// Put releases a JSON namespace.
func (d *Double) Put(namespace, content string) {
	d.PutProperties(namespace, map[string]string{"content": content})
}

// Delete removes a namespace.
func (d *Double) Delete(namespace string) { d.PutProperties(namespace, nil) }

// PutProperties releases a namespace of properties.
func (d *Double) PutProperties(namespace string, items map[string]string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastID++
	d.releases[namespace] = append(d.releases[namespace], release{d.lastID, items})
	close(d.written)
	d.written = make(chan struct{})
}

// Override has handler answer every new request, as a gateway in front might.
// Nil ends that.
func (d *Double) Override(handler http.Handler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.override = handler
}

func (d *Double) guard(routes http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		override := d.override
		d.mu.Unlock()
		switch {
		case override != nil:
			override.ServeHTTP(w, r)
		case d.options.Secret != "" && !d.isSigned(r):
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
		default:
			routes.ServeHTTP(w, r)
		}
	}
}

func (d *Double) isSigned(r *http.Request) bool {
	millis, err := strconv.ParseInt(r.Header.Get("Timestamp"), 10, 64)
	mac := hmac.New(sha1.New, []byte(d.options.Secret))
	fmt.Fprintf(mac, "%d\n%s", millis, r.RequestURI)
	return err == nil && time.Since(time.UnixMilli(millis)).Abs() < time.Minute &&
		r.Header.Get("Authorization") == "Apollo "+AppID+":"+base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func watchKey(namespace string) string { return AppID + "+" + Cluster + "+" + namespace }

func (d *Double) serveRelease(w http.ResponseWriter, r *http.Request) {
	namespace := r.PathValue("namespace")
	d.mu.Lock()
	history := d.releases[namespace]
	d.mu.Unlock()
	if len(history) == 0 || history[len(history)-1].items == nil {
		http.NotFound(w, r)
		return
	}
	current := history[len(history)-1]
	var quoted messages
	_ = json.Unmarshal([]byte(r.FormValue("messages")), &quoted) // Apollo too ignores what it cannot read
	if d.options.StaleCache && quoted.Details[watchKey(namespace)] < current.id {
		current = history[0]
	}

	answer := struct {
		Key      string            `json:"releaseKey"`
		Items    map[string]string `json:"configurations,omitzero"`
		SyncType string            `json:"configSyncType,omitempty"`
	}{Key: fmt.Sprint("release+", current.id), Items: current.items}
	switch held := r.FormValue("releaseKey"); {
	case held == answer.Key:
		w.WriteHeader(http.StatusNotModified)
		return
	case held != "" && d.options.Incremental:
		answer.Items, answer.SyncType = nil, "IncrementalSync"
	}
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client has gone
}

func (d *Double) servePoll(w http.ResponseWriter, r *http.Request) {
	var known []notification
	err := json.Unmarshal([]byte(r.FormValue("notifications")), &known)
	if err != nil || len(known) == 0 || r.FormValue("appId") == "" || r.FormValue("cluster") == "" {
		http.Error(w, "Invalid format of notifications", http.StatusBadRequest)
		return
	}
	for held := time.After(pollHold); ; {
		newer, written := d.newerThan(known)
		if len(newer) > 0 {
			_ = json.NewEncoder(w).Encode(newer) // it fails only if the client has gone
			return
		}
		select {
		case <-written:
		case <-held:
			w.WriteHeader(http.StatusNotModified)
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (d *Double) newerThan(known []notification) (newer []notification, written <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range known {
		if history := d.releases[n.Namespace]; len(history) > 0 && history[len(history)-1].id > n.ID {
			n.ID = history[len(history)-1].id
			n.Messages.Details = map[string]int64{watchKey(n.Namespace): n.ID}
			newer = append(newer, n)
		}
	}
	return newer, d.written
}
