// Package service is the part of the examples that does not depend on where
// the rules are kept: the flags, the HTTP server and its shutdown.
package service

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/hotlimit/hotlimit/engine/redisstore"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
	"github.com/hotlimit/hotlimit/monitor/page"
	"github.com/hotlimit/hotlimit/monitor/prom"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher"
)

// A Service serves /api/order behind the limiter, and /status and /metrics beside it.
type Service struct {
	listener     net.Listener
	redis        string
	redisTimeout time.Duration
	demo         bool
}

// Main parses the flags, takes the port and calls run with a context that Ctrl-C ends.
func Main(run func(context.Context, *Service) error) {
	var s Service
	listen := flag.String("listen", "127.0.0.1:8000", "serve on this `address`")
	flag.StringVar(&s.redis, "redis", "", "share cluster rules through the Redis at this `address`")
	flag.DurationVar(&s.redisTimeout, "redis-timeout", 100*time.Millisecond, "judge calls locally once Redis is silent for this `long`")
	flag.BoolVar(&s.demo, "demo", false, fmt.Sprintf("send the service %d requests a second for %v minutes", demoRate, demoLength.Minutes()))
	flag.Parse()

	var err error
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	} else if s.listener, err = net.Listen("tcp", *listen); err != nil {
		err = fmt.Errorf("%w\nChoose another address with -listen", err)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		if err = run(ctx, &s); ctx.Err() != nil {
			return
		}
		stop()
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// Serve enforces the rules of src until ctx ends. It keeps their snapshot in
// dir, or in the user's cache directory if dir is empty. howToEdit is printed
// among the commands to try.
func (s *Service) Serve(ctx context.Context, src watcher.Source, dir, howToEdit string) error {
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("find a place for the snapshot: %w", err)
		}
		dir = filepath.Join(cache, "hotlimit-examples")
	}
	snapshot := filepath.Join(dir, watcher.Digest([]byte(src.Location()))+".snapshot")
	opts := []registry.Option{registry.WithSnapshot(snapshot)}
	if s.redis != "" {
		logging.Disable() // go-redis logs every failed dial; the store logs an outage once
		client := redis.NewClient(&redis.Options{Addr: s.redis})
		defer client.Close()
		opts = append(opts, registry.WithStore(redisstore.New(client, redisstore.WithTimeout(s.redisTimeout))))
	}
	reg, err := registry.Open(ctx, src, opts...)
	if err != nil {
		return err
	}
	defer reg.Close()

	server := &http.Server{Handler: routes(reg), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	url := "http://" + s.listener.Addr().String()
	fmt.Printf(guide, url, howToEdit, snapshot)
	if s.demo {
		log.Printf("sending %d requests a second for %v minutes", demoRate, demoLength.Minutes())
		go sendTraffic(ctx, url+"/api/order")
	}
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// routes keeps the page and the metrics outside the limiter, so that no rule can hide them.
func routes(reg *registry.Registry) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("/api/order", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "order accepted") })

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(prom.NewCollector(reg))

	mux := http.NewServeMux()
	mux.Handle("/", httplimit.Middleware(reg)(api))
	mux.Handle("/status", page.Handler(reg))
	mux.Handle("/metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("/{$}", http.RedirectHandler("/status", http.StatusFound))
	return mux
}

// Rule returns a rule of count calls a second, for all instances together if there is a Redis.
func (s *Service) Rule(count int) string {
	var cluster string
	if s.redis != "" {
		cluster = `,"clusterMode":true`
	}
	return fmt.Sprintf(`{"resource":"/api/order","limitApp":"default","count":%d,"grade":1%s}`, count, cluster)
}

const guide = `
Serving %[1]s/api/order. In another terminal:

1. Call it ten times. 200 is admitted, 429 is refused.

   curl -s -o /dev/null -w '%%{http_code}\n' '%[1]s/api/order?n=[1-10]'

2. Cut the limit to 5 a second, then call it again.

%[2]s
Status page  %[1]s/status
Metrics      %[1]s/metrics
Snapshot     %[3]s

Ctrl-C stops.

`
