package grpclimit

import (
	"context"
	"net"
	"net/http"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/hotlimit/hotlimit/internal/guard"
	"github.com/hotlimit/hotlimit/internal/httpguard"
)

// An rpc is one call, unary or streaming.
type rpc struct {
	ctx        context.Context
	fullMethod string
}

// metadata returns the values of name, in any letter case.
func (c rpc) metadata(name string) []string { return metadata.ValueFromIncomingContext(c.ctx, name) }

func (c rpc) key(name string, proxies *guard.Proxies) string {
	if name == "ip" {
		return proxies.Client(c.peerAddress(), c.metadata)
	}
	if guard.IsHostKey(name) {
		return guard.Host(guard.First(c.metadata(":authority")))
	}
	if header, ok := strings.CutPrefix(name, guard.HeaderPrefix); ok {
		return guard.First(c.metadata(header))
	}
	if cookie, ok := strings.CutPrefix(name, "cookie:"); ok {
		return httpguard.Cookie(&http.Request{Header: http.Header{"Cookie": c.metadata("cookie")}}, cookie)
	}
	return ""
}

func (c rpc) peerAddress() string {
	from, ok := peer.FromContext(c.ctx)
	if !ok || from.Addr == nil {
		return ""
	}
	if _, unix := from.LocalAddr.(*net.UnixAddr); unix {
		return guard.UnixPeer
	}
	if tcp, ok := from.Addr.(*net.TCPAddr); ok {
		return tcp.IP.String()
	}
	return guard.WithoutPort(from.Addr.String())
}
