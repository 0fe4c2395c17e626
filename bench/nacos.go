package main

import (
	"net/netip"
	"testing"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"go.uber.org/zap"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/watcher/nacos"
)

// The SDK allows a process five reads a second of each data id, and an edit takes
// up to two. So the edits go round several ids, each with an instance of its own.
const (
	nacosIDs  = 20
	nacosTurn = 600 * time.Millisecond
)

// nacosRows time an edit's way from r-nacos to one instance.
func nacosRows(s scale) []harness.Row {
	var server *nacostest.RNacos // ours is set up first, and starts it for both
	run := func(t testing.TB, follow func(t testing.TB, addr, dataID string) follower) harness.Run {
		feeds := make([]*feed, s.of(nacosIDs))
		for i := range feeds {
			dataID := nacostest.NewDataID(t, server)
			feeds[i] = &feed{write: func(text string) { server.Put(dataID, text) }}
			feeds[i].write(closed.text())
			feeds[i].followers = []follower{follow(t, server.Config().Addresses[0], dataID)}
		}
		time.Sleep(nacosTurn) // The bare SDK loses a push that lands during its first round of listening.
		return editing(t, nacosTurn/time.Duration(len(feeds)), feeds...)
	}
	row := deliveryRow("r-nacos", 1, harness.Adds(float64(5*time.Millisecond)))
	row.Needs = "rnacos"
	row.Ours = ours(func(t testing.TB) harness.Run {
		server = nacostest.StartRNacos(t)
		return run(t, func(t testing.TB, addr, dataID string) follower {
			return following(t, nacos.New(nacos.Config{Addresses: []string{addr}, DataIDs: []string{dataID}}))
		})
	})
	row.Peers = []harness.Contender{{Name: "the bare SDK", Setup: func(t testing.TB) harness.Run { return run(t, bareSDK) }}}
	return []harness.Row{row}
}

func bareSDK(t testing.TB, addr, dataID string) follower {
	server, dir := netip.MustParseAddrPort(addr), t.TempDir()
	client, err := clients.NewConfigClient(vo.NacosClientParam{
		ServerConfigs: []constant.ServerConfig{{IpAddr: server.Addr().String(), Port: uint64(server.Port())}},
		ClientConfig:  &constant.ClientConfig{TimeoutMs: 3000, CacheDir: dir, LogDir: dir, LogLevel: "error"},
	})
	harness.Check(t, err)
	t.Cleanup(client.CloseClient)
	logger.SetLogger(zap.NewNop().Sugar()) // the SDK's own would write to dir even after CloseClient
	receive, has := receiving()
	config := vo.ConfigParam{
		DataId: dataID, Group: constant.DEFAULT_GROUP,
		OnChange: func(_, _, _, text string) { receive(text) },
	}
	harness.Check(t, client.ListenConfig(config))
	_, err = client.GetConfig(config) // connects, which registers the listener
	harness.Check(t, err)
	return has
}
