package nacostest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	nacosgrpc "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"github.com/nacos-group/nacos-sdk-go/v2/util"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/anypb"
)

// Nacos's error codes.
const (
	codeNotFound     = 300
	codeUnregistered = 301
	codeForbidden    = 403
	codeFailed       = 500
)

// protocol is the gRPC side of a double.
type protocol struct{ *Double }

// A session is one client's stream. Double.mu guards it.
type session struct {
	listening map[key]bool
	pushes    chan key
}

// A request has the fields of every type that the double answers.
type request struct {
	key
	Content  string `json:"content"`
	CasMD5   string `json:"casMd5"`
	Contexts []struct {
		key
		MD5 string `json:"md5"`
	} `json:"configListenContexts"`
}

// A reply likewise has the fields of every type that the double sends.
type reply struct {
	key
	kind         string
	RequestID    string `json:"requestId,omitempty"`
	ResultCode   int    `json:"resultCode"`
	ErrorCode    int    `json:"errorCode"`
	Message      string `json:"message,omitempty"`
	ConnectionID string `json:"connectionId,omitempty"`
	Content      string `json:"content,omitempty"`
	Changed      []key  `json:"changedConfigs,omitempty"`
}

func (r reply) failed(code int, message string) reply {
	r.ResultCode, r.ErrorCode, r.Message = codeFailed, code, message
	return r
}

func (r reply) payload() *nacosgrpc.Payload {
	return &nacosgrpc.Payload{Metadata: &nacosgrpc.Metadata{Type: r.kind}, Body: &anypb.Any{Value: []byte(util.ToJsonString(r))}}
}

// clientAddr is all that ties a call to its client's stream.
func clientAddr(ctx context.Context) string {
	client, _ := peer.FromContext(ctx)
	return client.Addr.String()
}

func (p protocol) Request(ctx context.Context, payload *nacosgrpc.Payload) (*nacosgrpc.Payload, error) {
	var asked request
	if err := json.Unmarshal(payload.GetBody().GetValue(), &asked); err != nil {
		return nil, err
	}
	kind := payload.GetMetadata().GetType()
	if kind != "ServerCheckRequest" {
		p.awaitSession(ctx)
	}
	p.mu.Lock()
	p.counts[kind]++
	answer := p.answer(kind, asked, clientAddr(ctx), payload.GetMetadata().GetHeaders()["accessToken"])
	hook := p.beforeReply
	p.mu.Unlock()
	if hook != nil {
		hook(kind)
	}
	return answer.payload(), nil
}

// awaitSession lets the caller's stream catch up with its first request. The
// SDK allows 100 ms for that, which a busy machine can miss.
func (d *Double) awaitSession(ctx context.Context) {
	for ctx.Err() == nil {
		d.mu.Lock()
		known := d.sessions[clientAddr(ctx)] != nil
		d.mu.Unlock()
		if known {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

// answer carries out a request. The caller holds d.mu.
func (d *Double) answer(kind string, asked request, client, token string) reply {
	answer := reply{kind: strings.TrimSuffix(kind, "Request") + "Response", ResultCode: 200}
	if kind == "ConfigBatchListenRequest" {
		answer.kind = "ConfigChangeBatchListenResponse"
	}
	switch {
	case kind == "ServerCheckRequest":
		answer.ConnectionID = client
		return answer
	case d.sessions[client] == nil:
		return reply{kind: "ErrorResponse"}.failed(codeUnregistered, "Connection is unregistered.")
	case kind == "HealthCheckRequest":
		return answer
	case d.options.Username != "" && time.Now().After(d.tokens[token]):
		return answer.failed(codeForbidden, "token invalid!")
	case d.refusing:
		return answer.failed(codeForbidden, "authorization failed!")
	}

	current := d.documents[asked.key]
	switch kind {
	case "ConfigQueryRequest":
		if answer.Content = current; current == "" {
			return answer.failed(codeNotFound, "config data not exist")
		}
	case "ConfigBatchListenRequest":
		for _, held := range asked.Contexts {
			d.sessions[client].listening[held.key] = true
			if held.MD5 != util.Md5(d.documents[held.key]) {
				answer.Changed = append(answer.Changed, held.key)
			}
		}
	case "ConfigPublishRequest":
		if asked.CasMD5 != "" && current != "" && asked.CasMD5 != util.Md5(current) {
			return answer.failed(codeFailed, "Cas publish fail, server md5 may have changed.")
		}
		d.store(asked.key, asked.Content)
	case "ConfigRemoveRequest":
		d.store(asked.key, "")
	default:
		return reply{kind: "ErrorResponse"}.failed(codeFailed, "the double does not know "+kind)
	}
	return answer
}

// store sets a document, or with "" deletes it. The caller holds d.mu.
func (d *Double) store(document key, content string) {
	d.documents[document] = content
	for _, s := range d.sessions {
		if s.listening[document] {
			select {
			case s.pushes <- document:
			default: // a client that far behind has reasons enough to read
			}
		}
	}
}

func (p protocol) RequestBiStream(stream nacosgrpc.BiRequestStream_RequestBiStreamServer) error {
	client := clientAddr(stream.Context())
	s := &session{listening: map[key]bool{}, pushes: make(chan key, 1024)}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for document := range s.pushes {
			push := reply{kind: "ConfigChangeNotifyRequest", key: document, RequestID: rand.Text()}
			_ = stream.Send(push.payload()) // Recv reports a broken stream
		}
	}()
	for {
		payload, err := stream.Recv()
		p.mu.Lock()
		if err != nil {
			delete(p.sessions, client)
			p.mu.Unlock()
			close(s.pushes)
			<-sent
			return err
		}
		p.counts[payload.GetMetadata().GetType()]++
		p.sessions[client] = s // the first message sets the connection up
		p.mu.Unlock()
	}
}
