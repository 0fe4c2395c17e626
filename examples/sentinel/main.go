// Command sentinel shows a Sentinel application that takes its limits and its
// circuit breakers from etcd. It starts an etcd of its own, edits both kinds of
// rule there, and prints what its unchanged sentinel.Entry calls get.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/logging"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/middleware/sentinelbridge"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

const limitsKey, breakersKey = "/hotlimit/rules", "/sentinel/breakers"

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := initSentinel(); err != nil {
		return err
	}
	server, err := embedetcd.Start("")
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := clientv3.New(etcd.ClientConfig(server.Addr()))
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Txn(ctx).Then(clientv3.OpPut(limitsKey, "[]"), clientv3.OpPut(breakersKey, "[]")).Commit(); err != nil {
		return err
	}

	// hotlimit's rules, for every sentinel.Entry call.
	reg, err := registry.Open(ctx, etcd.New(client, limitsKey))
	if err != nil {
		return err
	}
	defer reg.Close()
	sentinelbridge.Install(reg)

	// Sentinel's own circuit breakers, over hotlimit's delivery.
	breakers := sentinelbridge.NewDataSource(etcd.New(client, breakersKey), sentinelbridge.BreakerRules())
	if err := breakers.Initialize(); err != nil {
		return err
	}
	defer breakers.Close()

	fmt.Println("With no rules:")
	callTenTimes("createOrder", nil)
	for _, edit := range []struct {
		says, key, document, resource string
		result                        error
		arrived                       func() bool
	}{
		{
			says: "With a limit of 3 a minute:", key: limitsKey, resource: "createOrder",
			document: `{"resource": "createOrder", "count": 3, "intervalSec": 60}`,
			arrived:  func() bool { return len(reg.Status().Rules) > 0 },
		},
		{
			says: "With a breaker that opens after 2 errors:", key: breakersKey, resource: "chargeCard", result: errors.New("the bank is down"),
			document: `[{"resource": "chargeCard", "strategy": 2, "threshold": 2, "statIntervalMs": 3600000, "retryTimeoutMs": 60000}]`,
			arrived:  func() bool { return len(circuitbreaker.GetRules()) > 0 },
		},
	} {
		if _, err := client.Put(ctx, edit.key, edit.document); err != nil {
			return err
		}
		for !edit.arrived() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		fmt.Println(edit.says)
		callTenTimes(edit.resource, edit.result)
	}
	return ctx.Err()
}

// initSentinel keeps Sentinel from writing its logs and metrics under ~/logs/csp.
func initSentinel() error {
	settings := config.NewDefaultConfig()
	settings.Sentinel.Log.Logger = logging.NewConsoleLogger()
	settings.Sentinel.Log.Metric.FlushIntervalSec = 0
	logging.ResetGlobalLoggerLevel(logging.WarnLevel)
	return sentinel.InitWithConfig(settings)
}

// callTenTimes is the application's existing code: it knows only Sentinel.
func callTenTimes(resource string, result error) {
	passed, blockedBy := 0, ""
	for range 10 {
		entry, blocked := sentinel.Entry(resource)
		if blocked != nil {
			blockedBy = ", then " + blocked.BlockType().String()
			continue
		}
		passed++
		sentinel.TraceError(entry, result)
		entry.Exit()
	}
	fmt.Printf("  %s: %d of 10 passed%s\n", resource, passed, blockedBy)
}
