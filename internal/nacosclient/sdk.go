package nacosclient

import (
	"context"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients/config_client"
	"github.com/nacos-group/nacos-sdk-go/v2/clients/nacos_client"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/http_agent"
	"github.com/nacos-group/nacos-sdk-go/v2/util"
)

const (
	sdkTimeout = 3 * time.Second
	// keyFileGrace outlasts a reconnect that began just before the SDK closed,
	// and is about to read the key file.
	keyFileGrace = 500 * time.Millisecond
)

// An sdk is one SDK client, bound to one server, with calls that obey a context.
type sdk struct {
	*config_client.ConfigClient
	server   server
	settings *sdkSettings
	calls    sync.WaitGroup
}

// sdkSettings hands the SDK its settings. The SDK's own holder would make
// folders and log before the logger could be put back.
type sdkSettings struct {
	nacos_client.INacosClient
	client constant.ClientConfig
	server constant.ServerConfig
	agent  tokenAgent
}

func (s *sdkSettings) GetClientConfig() (constant.ClientConfig, error) { return s.client, nil }

//nolint:revive // the SDK's interface spells it so
func (s *sdkSettings) GetHttpAgent() (http_agent.IHttpAgent, error) { return &s.agent, nil }

func (s *sdkSettings) GetServerConfig() ([]constant.ServerConfig, error) {
	return []constant.ServerConfig{s.server}, nil
}

// newSDK does not dial. It leaves RamConfig, OpenKMS and Endpoint unset: they
// are what would make the SDK contact other hosts.
func newSDK(config Config, to server, trust *trust, session login) (*sdk, error) {
	security, err := trust.forSDK()
	if err != nil {
		return nil, err
	}
	bracketedHost := strings.TrimSuffix(net.JoinHostPort(to.base.Hostname(), ""), ":")
	s := &sdk{server: to, settings: &sdkSettings{
		server: constant.ServerConfig{IpAddr: bracketedHost, GrpcPort: uint64(to.grpcPort)},
		client: constant.ClientConfig{
			NamespaceId:        config.tenant(),
			Username:           config.Username,
			TimeoutMs:          uint64(sdkTimeout.Milliseconds()),
			TLSCfg:             security,
			DisableUseSnapShot: true,
			CacheDir:           nowhere,
			LogDir:             nowhere,
			LogLevel:           "error",
			// A line that slips into this log is then refused before it can start a goroutine.
			LogRollingConfig: &constant.ClientLogRollingConfig{MaxSize: -1},
		},
	}}
	s.settings.agent.current.Store(&session)
	keepingLogger(func() {
		s.ConfigClient, err = config_client.NewConfigClient(s.settings)
		util.LocalIP() // its first call races with any other
	})
	if err != nil {
		s.removeKeyFile()
		return nil, err
	}
	return s, nil
}

// call runs f, and stops waiting for it when ctx ends.
func (s *sdk) call(ctx context.Context, f func() (string, error)) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	keepingLogger(nil) // the application may have made a client since
	var (
		text string
		err  error
		done = make(chan struct{})
	)
	s.calls.Go(func() {
		defer close(done)
		text, err = f()
	})
	select {
	case <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (s *sdk) close() {
	// A dial that ends after CloseClient stays open for ever, and a call that
	// fails because of it races with the SDK's listener.
	s.calls.Wait()
	s.CloseClient()
	s.removeKeyFile()
}

func (s *sdk) removeKeyFile() {
	if name := s.settings.client.TLSCfg.KeyFile; name != "" {
		time.Sleep(keyFileGrace)
		os.Remove(name)
	}
}
