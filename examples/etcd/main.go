// Command etcd serves /api/order under a limit that is kept in etcd. It needs
// nothing installed: unless -etcd names a server, it runs one of its own.
package main

import (
	"context"
	"encoding/base64"
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/examples/internal/service"
	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

const (
	key       = "/hotlimit/rules"
	usualAddr = "127.0.0.1:2379"
)

func main() {
	addr := flag.String("etcd", "", "use the etcd at this `address`; by default one is started on "+usualAddr+", and with :0 on a free port")
	service.Main(func(ctx context.Context, s *service.Service) error {
		var embedAt string
		switch *addr {
		case "":
			embedAt = usualAddr
		case ":0", "127.0.0.1:0":
		default:
			return run(ctx, s, strings.TrimPrefix(*addr, "http://"), "")
		}
		server, err := embedetcd.Start(embedAt)
		if err != nil {
			return fmt.Errorf("%w\nUse the etcd that is there with -etcd %s, or start one on a free port with -etcd :0", err, usualAddr)
		}
		defer server.Close()
		log.Printf("started etcd on %s", server.Addr())
		// The snapshot of a temporary etcd is removed along with its data.
		return run(ctx, s, server.Addr(), server.Dir())
	})
}

func run(ctx context.Context, s *service.Service, addr, snapshotDir string) error {
	client, err := clientv3.New(etcd.ClientConfig(addr))
	if err != nil {
		return err
	}
	defer client.Close()
	// While etcd is down, the snapshot may still let the service start.
	if err := putIfAbsent(ctx, client, s.Rule(100)); err != nil && ctx.Err() == nil {
		log.Printf("no starter rule was written (is -etcd right?): %v", err)
	}
	return s.Serve(ctx, etcd.New(client, key), snapshotDir, howToEdit(addr, s.Rule(5)))
}

func putIfAbsent(ctx context.Context, client *clientv3.Client, rule string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	absent := clientv3.Compare(clientv3.CreateRevision(key), "=", 0)
	_, err := client.Txn(ctx).If(absent).Then(clientv3.OpPut(key, rule)).Commit()
	return err
}

func howToEdit(addr, rule string) string {
	etcdctl := "etcdctl"
	if addr != usualAddr {
		etcdctl += " --endpoints " + addr
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`   %s put %s '%s'

   Or with only curl (the same key and rule, in base64):

   curl http://%s/v3/kv/put -d '{"key":"%s","value":"%s"}'
`, etcdctl, key, rule, addr, encode([]byte(key)), encode([]byte(rule)))
}
