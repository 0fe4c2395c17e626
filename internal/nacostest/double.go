package nacostest

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	nacosgrpc "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
)

// DoubleOptions are the optional settings of [StartDouble].
type DoubleOptions struct {
	Username, Password string        // turn authentication on
	TokenLifetime      time.Duration // five hours if zero
	TLS                *tls.Config   // for both ports
}

// A Double answers the real SDK as Nacos would, and can misbehave on demand.
// Unlike r-nacos it honours compare-and-swap, offers TLS, and like Nacos 2.4
// takes "public" for another namespace than "".
type Double struct {
	addr    string
	options DoubleOptions

	mu          sync.Mutex
	documents   map[key]string
	sessions    map[string]*session  // by the client's address
	tokens      map[string]time.Time // and when they expire
	refusing    bool
	counts      map[string]int
	beforeReply func(requestType string)
}

// A key names a document, as the protocol spells it.
type key struct {
	DataID string `json:"dataId"`
	Group  string `json:"group"`
	Tenant string `json:"tenant"`
}

// StartDouble starts an empty double on loopback.
func StartDouble(t testing.TB, options DoubleOptions) *Double {
	t.Helper()
	d := &Double{
		addr:      ReserveAddr(t),
		options:   options,
		documents: map[key]string{},
		sessions:  map[string]*session{},
		tokens:    map[string]time.Time{},
		counts:    map[string]int{},
	}
	httpListener, err := net.Listen("tcp", d.addr)
	check(t, err)
	grpcListener, err := net.Listen("tcp", GRPCAddr(t, d.addr))
	check(t, err)
	var grpcOptions []grpc.ServerOption
	if options.TLS != nil {
		httpListener = tls.NewListener(httpListener, options.TLS)
		grpcOptions = append(grpcOptions, grpc.Creds(credentials.NewTLS(options.TLS)))
	}

	routes := http.NewServeMux()
	routes.HandleFunc("POST /nacos/v1/auth/users/login", d.logIn)
	httpServer := &http.Server{Handler: routes, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
	grpcServer := grpc.NewServer(grpcOptions...)
	nacosgrpc.RegisterRequestServer(grpcServer, protocol{d})
	nacosgrpc.RegisterBiRequestStreamServer(grpcServer, protocol{d})

	// Both servers end only when they are closed.
	var serving sync.WaitGroup
	serving.Go(func() { _ = httpServer.Serve(httpListener) })
	serving.Go(func() { _ = grpcServer.Serve(grpcListener) })
	t.Cleanup(func() {
		httpServer.Close()
		grpcServer.Stop()
		serving.Wait()
	})
	return d
}

// Config reaches the double. The caller adds TLS if it asked for that.
func (d *Double) Config() nacosclient.Config {
	return nacosclient.Config{Addresses: []string{d.addr}, Username: d.options.Username, Password: d.options.Password}
}

// Put sets a document in the default namespace and group, and tells its listeners.
func (d *Double) Put(dataID, content string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.store(key{DataID: dataID, Group: constant.DEFAULT_GROUP}, content)
}

// Delete is like Put.
func (d *Double) Delete(dataID string) { d.Put(dataID, "") }

// Wipe forgets every document and tells nobody.
func (d *Double) Wipe() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.documents)
}

// RevokeTokens makes every token issued so far stop working.
func (d *Double) RevokeTokens() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.tokens)
}

// Refuse withdraws, or restores, every user's permission. Logins still succeed.
func (d *Double) Refuse(refusing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.refusing = refusing
}

// BeforeReply has hook called after each request has been carried out and
// before its reply is sent. The hook may block, and may call the double.
func (d *Double) BeforeReply(hook func(requestType string)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.beforeReply = hook
}

// Count returns how many messages of a type have arrived, such as
// "ConfigQueryRequest". Logins count as "login".
func (d *Double) Count(messageType string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counts[messageType]
}

// Sessions returns how many SDK clients are connected.
func (d *Double) Sessions() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.sessions)
}

func (d *Double) logIn(w http.ResponseWriter, r *http.Request) {
	username, password := r.FormValue("username"), r.FormValue("password")
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts["login"]++
	if username != d.options.Username || password != d.options.Password {
		http.Error(w, "user not found!", http.StatusForbidden)
		return
	}
	token, lifetime := rand.Text(), cmp.Or(d.options.TokenLifetime, 5*time.Hour)
	d.tokens[token] = time.Now().Add(lifetime)
	_ = json.NewEncoder(w).Encode(struct { // it fails only if the client has gone
		AccessToken string `json:"accessToken"`
		TTL         int    `json:"tokenTtl"`
	}{token, int(lifetime.Seconds())})
}
