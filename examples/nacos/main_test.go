package main

import (
	"testing"

	"github.com/hotlimit/hotlimit/examples/internal/exampletest"
	"github.com/hotlimit/hotlimit/internal/nacostest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestPrintedCommandsOnRNacos(t *testing.T) {
	t.Parallel()
	p := exampletest.Start(t, t.TempDir(), "-nacos", nacostest.StartRNacos(t).Config().Addresses[0])
	p.FollowsTheGuide("curl http")
	p.Interrupt()
}

func TestLogsInAndKeepsTheUsersRuleOnTheDouble(t *testing.T) {
	t.Setenv("HOTLIMIT_NACOS_USERNAME", "ops")
	t.Setenv("HOTLIMIT_NACOS_PASSWORD", "word")
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "ops", Password: "word"})
	double.Put(dataID, `{"resource":"/api/order","count":9,"intervalSec":3600}`)
	p := exampletest.Start(t, t.TempDir(), "-nacos", double.Config().Addresses[0])
	p.Enforces(9)
	double.Put(dataID, `{"resource":"/api/order","count":2,"intervalSec":3600}`)
	p.Prints("/api/order: 9 → 2 per hour")
	if got := p.Admits(5); got != 2 {
		t.Errorf("admitted %d, want 2", got)
	}
	p.Interrupt()
}

func TestWithoutAServerItNamesTheFlag(t *testing.T) {
	t.Parallel()
	p := exampletest.Start(t, t.TempDir(), "-nacos", nacostest.ReserveAddr(t))
	p.Prints("-nacos")
	p.Interrupt()

	p = exampletest.Start(t, "", "-nacos", "127.0.0.1")
	p.Exits(1)
	p.Prints("-nacos takes host:port")
}
