package httplimit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/internal/middlewaretest"
	"github.com/hotlimit/hotlimit/middleware/httplimit"
	"github.com/hotlimit/hotlimit/registry"
)

const oneSlot = `{"resource":"*","grade":0,"count":1}`

// roundTripper is a double of the next transport.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func noContent(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

func send(ctx context.Context, transport http.RoundTripper, url string) error {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func wantInFlight(t *testing.T, reg *registry.Registry, want int64) {
	t.Helper()
	if got := reg.Status().Rules[0].InFlight; got != want {
		t.Errorf("%d calls in flight, want %d", got, want)
	}
}

type closeSpy struct {
	io.Reader
	closed bool
}

func (s *closeSpy) Close() error { s.closed = true; return nil }

func TestTransportProtectsAServer(t *testing.T) {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
	defer server.Close()
	reg := middlewaretest.Registry(t, fmt.Sprintf(`{"resource":%q,"count":1,"intervalSec":3600}`, server.Listener.Addr()))
	client := &http.Client{Transport: httplimit.Transport(reg, nil)}
	defer client.CloseIdleConnections()
	if err := send(t.Context(), client.Transport, server.URL); err != nil {
		t.Fatal(err)
	}
	body := &closeSpy{Reader: strings.NewReader("order")}
	_, err := client.Post(server.URL+"/other", "text/plain", body) //nolint:bodyclose // there is no response
	if refusal, ok := errors.AsType[*registry.Refusal](err); !ok || refusal.RetryAfter() < time.Minute {
		t.Errorf("got %v, want a refusal with a retry time", err)
	}
	if served.Load() != 1 || !body.closed {
		t.Errorf("%d requests served, want 1; the refused one's body closed: %v", served.Load(), body.closed)
	}
}

func TestTransportNamesAndKeys(t *testing.T) {
	reg := middlewaretest.Registry(t, `[
		{"resource":"pay.test","count":0},
		{"resource":"[2001:db8::1]:81","count":0},
		{"resource":"/api/order","count":0},
		{"resource":"*","count":9,"key":"host","overrides":{"banned.test":0}},
		{"resource":"*","count":9,"key":"query:user","overrides":{"banned":0}}]`)
	transport := httplimit.Transport(reg, roundTripper(noContent))
	for url, refused := range map[string]bool{
		"https://pay.test/charge":        true,
		"https://PAY.test.:443/":         true,
		"http://pay.test:80/healthz":     true,
		"http://pay.test:443/":           false,
		"http://[2001:db8::1]:81/":       true,
		"http://shop.test/api/order":     false,
		"http://Banned.test:8080/":       true,
		"http://shop.test/?user=banned":  true,
		"http://shop.test/?user=welcome": false,
	} {
		if err := send(t.Context(), transport, url); errors.Is(err, registry.ErrLimited) != refused {
			t.Errorf("%s: got %v, want refused: %v", url, err, refused)
		}
	}
	byPath := httplimit.Transport(reg, roundTripper(noContent), httplimit.WithResource(func(r *http.Request) string { return r.URL.EscapedPath() }))
	if err := send(t.Context(), byPath, "http://shop.test/api/order"); !errors.Is(err, registry.ErrLimited) {
		t.Errorf("named by its path: got %v, want a refusal", err)
	}
}

func TestTransportHoldsTheSlotUntilTheBodyEnds(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "body") }))
	defer server.Close()
	reg := middlewaretest.Registry(t, oneSlot)
	client := &http.Client{Transport: httplimit.Transport(reg, server.Client().Transport)}
	first, err := client.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	if err := send(t.Context(), client.Transport, server.URL); !errors.Is(err, registry.ErrLimited) {
		t.Errorf("with a body open: got %v, want a refusal", err)
	}
	first.Body.Close()
	second, err := client.Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer second.Body.Close()
	first.Body.Close()
	wantInFlight(t, reg, 1)
	if body, err := io.ReadAll(second.Body); err != nil || string(body) != "body" {
		t.Errorf("read %q, %v", body, err)
	}
	wantInFlight(t, reg, 0)
}

func TestTransportKeepsAnUpgradedConnectionWritable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	}))
	defer server.Close()
	reg := middlewaretest.Registry(t, oneSlot)
	response, err := (&http.Client{Transport: httplimit.Transport(reg, server.Client().Transport)}).Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	conn := response.Body.(interface {
		io.ReadWriter
		CloseWrite() error
	})
	fmt.Fprint(conn, "ping")
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if echo, err := io.ReadAll(conn); err != nil || string(echo) != "ping" {
		t.Errorf("read %q, %v", echo, err)
	}
	wantInFlight(t, reg, 1)
	response.Body.Close()
	wantInFlight(t, reg, 0)
}

func TestTransportFreesTheSlotWithoutABody(t *testing.T) {
	for name, next := range map[string]roundTripper{
		"no content": noContent,
		"error":      func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF },
		"panic":      func(*http.Request) (*http.Response, error) { panic("broken transport") },
	} {
		t.Run(name, func(t *testing.T) {
			reg := middlewaretest.Registry(t, oneSlot)
			defer wantInFlight(t, reg, 0)
			defer func() { _ = recover() }()
			_, _ = httplimit.Transport(reg, next).RoundTrip(httptest.NewRequest(http.MethodGet, "http://pay.test", nil)) //nolint:bodyclose // left open on purpose
		})
	}
}

func TestTransportPacesAndHonoursTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reg := middlewaretest.Registry(t, `{"resource":"pay.test","count":1,"controlBehavior":2,"maxQueueingTimeMs":5000}`)
		transport, start := httplimit.Transport(reg, roundTripper(noContent)), time.Now()
		if err := errors.Join(send(t.Context(), transport, "http://pay.test"), send(t.Context(), transport, "http://pay.test")); err != nil || time.Since(start) != time.Second {
			t.Errorf("two calls took %v with error %v, want 1s", time.Since(start), err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		if err := send(ctx, transport, "http://pay.test"); !errors.Is(err, context.Canceled) || !errors.Is(err, registry.ErrLimited) {
			t.Errorf("cancelled in the queue: got %v", err)
		}
		time.Sleep(time.Second)
		if err := send(ctx, transport, "http://pay.test"); !errors.Is(err, context.Canceled) || reg.Status().Rules[0].Admitted != 2 {
			t.Errorf("cancelled beforehand: got %v, with %+v", err, reg.Status().Rules[0])
		}
	})
}
