package main

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/bench/internal/harness"
	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

// etcdRows time an edit's way from an embedded etcd to instances that each have a client.
func etcdRows(s scale) []harness.Row {
	return []harness.Row{etcdRow(1, harness.AtMostTimes(2)), etcdRow(s.of(200))}
}

func etcdRow(instances int, target ...harness.Condition) harness.Row {
	var addr string // ours is set up first, and starts the server for both
	run := func(t testing.TB, key string, follow func(testing.TB, *clientv3.Client, string) follower) harness.Run {
		writer := dialEtcd(t, addr)
		f := &feed{write: func(text string) {
			_, err := writer.Put(t.Context(), key, text)
			harness.Check(t, err)
		}}
		f.write(closed.text())
		for range instances {
			f.followers = append(f.followers, follow(t, dialEtcd(t, addr), key))
		}
		return editing(t, 2*time.Millisecond, f)
	}
	row := deliveryRow("etcd", instances, target...)
	row.Ours = ours(func(t testing.TB) harness.Run {
		server, err := embedetcd.Start("")
		harness.Check(t, err)
		t.Cleanup(func() { harness.Check(t, server.Close()) })
		addr = server.Addr()
		return run(t, "/ours", func(t testing.TB, client *clientv3.Client, key string) follower {
			return following(t, etcd.New(client, key))
		})
	})
	row.Peers = []harness.Contender{{Name: "a bare watch", Setup: func(t testing.TB) harness.Run {
		return run(t, "/bare", bareWatch)
	}}}
	return row
}

func dialEtcd(t testing.TB, addr string) *clientv3.Client {
	client, err := clientv3.New(etcd.ClientConfig(addr))
	harness.Check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func bareWatch(t testing.TB, client *clientv3.Client, key string) follower {
	receive, has := receiving()
	changes := client.Watch(t.Context(), key, clientv3.WithCreatedNotify())
	harness.Check(t, new(<-changes).Err())
	go func() {
		for change := range changes {
			for _, event := range change.Events {
				receive(string(event.Kv.Value))
			}
		}
	}()
	return has
}
