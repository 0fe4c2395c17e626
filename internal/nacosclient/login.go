package nacosclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/http_agent"
)

const (
	maxLoginReply  = 64 << 10
	renewalTimeout = 30 * time.Second
	renewalSpacing = 2 * time.Second
)

// A grant is a server's answer to a login.
type grant struct {
	AccessToken string `json:"accessToken"`
	TTLSeconds  int64  `json:"tokenTtl"`
}

// A login is a token, and the time to get another. It is zero without credentials.
type login struct {
	token   string
	renewAt time.Time
}

// keepLoggedIn replaces the token whenever it is half spent, until ctx ends.
// While that fails the old token serves on, and reads report its expiry.
func (c *Client) keepLoggedIn(ctx context.Context) {
	current := &c.sdk.settings.agent.current
	for pause(ctx, max(time.Until(current.Load().renewAt), renewalSpacing)) == nil {
		ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
		if session, err := c.dialer.config.logIn(ctx, c.probe.server, c.trust); err == nil {
			current.Store(&session)
		}
		cancel()
	}
}

// logIn does the SDK's login for it. The SDK's own takes no context, follows
// redirects, only logs a failure, and by default verifies no certificate.
func (c Config) logIn(ctx context.Context, s server, trust *trust) (login, error) {
	if c.Username == "" {
		return login{}, nil
	}
	granted, err := c.requestGrant(ctx, s, trust)
	if err != nil {
		return login{}, fmt.Errorf("log in at %s: %w", s.base.Host, err)
	}
	lifetime := time.Duration(granted.TTLSeconds) * time.Second
	return login{token: granted.AccessToken, renewAt: time.Now().Add(lifetime / 2)}, nil
}

func (c Config) requestGrant(ctx context.Context, s server, trust *trust) (grant, error) {
	form := url.Values{"username": {c.Username}, "password": {c.Password}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost,
		s.base.JoinPath("v1/auth/users/login").String(), strings.NewReader(form.Encode()))
	if err != nil {
		return grant{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	transport := &http.Transport{DisableKeepAlives: true}
	defer transport.CloseIdleConnections() // also ends a dial that ctx cut short
	if trust != nil {
		transport.TLSClientConfig = trust.config
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		if isBadCertificate(err) {
			err = fmt.Errorf("%w: %w", ErrDenied, err)
		}
		return grant{}, err
	}
	defer reply.Body.Close()

	// The body is never quoted: an error page may repeat the request.
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxLoginReply))
	var granted grant
	switch {
	case err != nil:
		return grant{}, err
	case reply.StatusCode == http.StatusUnauthorized, reply.StatusCode == http.StatusForbidden,
		reply.StatusCode != http.StatusOK && isDenial(fmt.Errorf("%s", body)):
		return grant{}, fmt.Errorf("%w: wrong user name or password (HTTP %d)", ErrDenied, reply.StatusCode)
	case reply.StatusCode != http.StatusOK:
		return grant{}, fmt.Errorf("HTTP %d", reply.StatusCode)
	case json.Unmarshal(body, &granted) != nil || granted.AccessToken == "":
		return grant{}, fmt.Errorf("the answer of %d bytes holds no token", len(body))
	}
	return granted, nil
}

// A tokenAgent stands in for the SDK's HTTP client, whose only use here is to
// log in. It answers with the current token and no lifetime, which makes the
// SDK ask again every 5 s.
type tokenAgent struct {
	http_agent.IHttpAgent
	current atomic.Pointer[login]
}

func (a *tokenAgent) Post(string, http.Header, uint64, map[string]string) (*http.Response, error) {
	body, err := json.Marshal(grant{AccessToken: a.current.Load().token})
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
}
