package apollo

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/hotlimit/hotlimit/watcher"
)

const (
	notificationsPath = "notifications/v2"
	maxReply          = 32 << 20
)

// A service is one config service.
type service struct {
	config    *Config
	base      *url.URL
	transport *http.Transport
}

// A release is what a namespace holds. The zero release stands for none.
type release struct {
	Key   string            `json:"releaseKey"`
	Items map[string]string `json:"configurations"`
}

// A notification is the newest write that is known of a namespace.
type notification struct {
	Namespace string    `json:"namespaceName"`
	ID        int64     `json:"notificationId"`
	Messages  *messages `json:"messages,omitempty"`
}

// messages, sent with a read, make a server with a cache catch up first.
type messages struct {
	Details map[string]int64 `json:"details"`
}

// A statusError is an HTTP status other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("HTTP %d", int(e)) }

const (
	errNotModified = statusError(http.StatusNotModified)
	errBadRequest  = statusError(http.StatusBadRequest)
	errNotFound    = statusError(http.StatusNotFound)
)

// identify checks that the address leads to Apollo, which answers a poll for
// no namespaces with 400. A gateway with no route answers everything with 404,
// and that must not read as "the rules were deleted".
func (s service) identify(ctx context.Context) error {
	_, err := s.poll(ctx, []notification{})
	switch {
	case errors.Is(err, errBadRequest):
		return nil
	case err == nil, errors.Is(err, errNotFound):
		return fmt.Errorf("%s does not answer as an Apollo config service", s.base.Host)
	}
	return err
}

// poll waits for writes newer than known. It returns none if the server gives up first.
func (s service) poll(ctx context.Context, known []notification) ([]notification, error) {
	list, err := json.Marshal(known)
	if err != nil {
		return nil, err
	}
	query := url.Values{"appId": {s.config.AppID}, "cluster": {s.config.Cluster}, "notifications": {string(list)}}
	newer, err := get[[]notification](ctx, s, query, notificationsPath)
	if errors.Is(err, errNotModified) {
		return nil, nil
	}
	return newer, err
}

// read returns the current release of a namespace, which may be the one held.
func (s service) read(ctx context.Context, namespace string, held release, news *messages) (release, error) {
	query := url.Values{}
	if held.Key != "" {
		query.Set("releaseKey", held.Key)
	}
	if s.config.Label != "" {
		query.Set("label", s.config.Label)
	}
	if news != nil {
		text, err := json.Marshal(news)
		if err != nil {
			return release{}, err
		}
		query.Set("messages", string(text))
	}
	current, err := get[release](ctx, s, query, "configs", s.config.AppID, s.config.Cluster, namespace)
	switch {
	case errors.Is(err, errNotModified) && held.Key != "":
		return held, nil
	case errors.Is(err, errNotFound) && held.Key != "":
		return release{}, s.identify(ctx)
	case errors.Is(err, errNotFound):
		return release{}, nil
	case err != nil:
		return release{}, fmt.Errorf("namespace %s: %w", namespace, err)
	case current.Items == nil && held.Key != "":
		// With incremental sync on, a server sends only what differs from held.
		return s.read(ctx, namespace, release{}, news)
	case current.Items == nil || current.Key == "":
		return release{}, fmt.Errorf("namespace %s: the answer holds no release", namespace)
	}
	return current, nil
}

// get sends a signed request, and decodes the reply if its status is 200.
func get[Reply any](ctx context.Context, s service, query url.Values, path ...string) (reply Reply, err error) {
	target := s.base.JoinPath(path...)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return reply, err
	}
	if s.config.Secret != "" {
		now := strconv.FormatInt(time.Now().UnixMilli(), 10)
		request.Header.Set("Timestamp", now)
		request.Header.Set("Authorization", "Apollo "+s.config.AppID+":"+signature(s.config.Secret, now, request.URL.RequestURI()))
	}
	response, err := s.transport.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return reply, watcher.Permanent(err)
	} else if err != nil {
		return reply, err
	}
	defer response.Body.Close()

	switch status := statusError(response.StatusCode); status {
	case http.StatusOK:
		if err := json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxReply)).Decode(&reply); err != nil {
			return reply, fmt.Errorf("want Apollo's JSON, of at most %d MiB: %w", maxReply>>20, err)
		}
		return reply, nil
	case http.StatusUnauthorized:
		return reply, watcher.Permanent(fmt.Errorf("the access key is wrong or missing, or this clock differs from Apollo's (%w)", status))
	default:
		return reply, status
	}
}

func signature(secret, timestamp, pathAndQuery string) string {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(timestamp + "\n" + pathAndQuery))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
