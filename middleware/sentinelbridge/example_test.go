package sentinelbridge_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"

	"github.com/hotlimit/hotlimit/middleware/sentinelbridge"
	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
	"github.com/hotlimit/hotlimit/watcher/file"
)

func ExampleInstall() {
	set, _ := rules.Parse([]byte(`{"resource": "createOrder", "count": 1, "intervalSec": 60, "key": "arg0"}`))
	reg := registry.New() // or registry.Open, to follow a store
	defer reg.Close()
	_ = reg.Apply(set)

	sentinelbridge.Install(reg)

	for _, user := range []int{1, 1, 2} {
		entry, blocked := sentinel.Entry("createOrder", sentinel.WithArgs(user))
		if blocked != nil {
			fmt.Println(user, blocked)
			continue
		}
		fmt.Println(user, "passed")
		entry.Exit()
	}
	// Output:
	// 1 passed
	// 1 SentinelBlockError: BlockTypeHotSpotParamFlow, message: over the limit
	// 2 passed
}

func ExampleNewDataSource() {
	dir, _ := os.MkdirTemp("", "breakers")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "breakers.json")
	_ = os.WriteFile(path, []byte(`[{"resource": "chargeCard", "strategy": 2, "threshold": 5, "statIntervalMs": 1000, "retryTimeoutMs": 3000}]`), 0o600)

	breakers := sentinelbridge.NewDataSource(file.New(path), sentinelbridge.BreakerRules())
	if err := breakers.Initialize(); err != nil {
		log.Print(err)
		return
	}
	defer breakers.Close()

	fmt.Println(circuitbreaker.GetRulesOfResource("chargeCard")[0].Threshold)
	// Output: 5
}
