package nacos_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	cases{
		"the SDK loses a push":           lostPush,
		"edits outrun the SDK's reads":   editsOutrunReads,
		"instances share the SDK's cap":  instancesShareTheCap,
		"token revoked":                  tokenRevoked,
		"token renewed before it lapses": tokenRenewed,
		"permission withdrawn":           permissionWithdrawn,
	}.run(t)
}

// The SDK forgets a push that lands while it waits to hear "nothing changed".
func lostPush(t *testing.T) {
	double := startDouble(t)
	store := newStore(t, double)
	store.Put(sourcetest.Rules(1))
	const firstQuietRound = 2 // the round before it finds edit 1
	lost := make(chan struct{})
	double.BeforeReply(func(request string) {
		if request != "ConfigBatchListenRequest" || double.Count(request) != firstQuietRound {
			return
		}
		defer close(lost)
		time.Sleep(200 * time.Millisecond) // the read that the first round caused must miss the edit
		store.Put(sourcetest.Rules(2))
		for deadline := time.Now().Add(2 * time.Second); double.Count("NotifySubscriberResponse") == 0 && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
	})
	service := sourcetest.Start(t, store.Source)
	select {
	case <-lost:
	case <-time.After(sourcetest.Convergence):
		t.Fatal("the SDK never listened again")
	}
	service.Await(2)
	if rounds := double.Count("ConfigBatchListenRequest"); rounds != firstQuietRound {
		t.Errorf("the SDK listened %d times, so it did not lose the push", rounds)
	}
}

// Past 5 reads a second the SDK refuses to read, and its listener takes every
// read that becomes free. Edits must still land while the flood goes on.
func editsOutrunReads(t *testing.T) {
	server := nacostest.Real(t)
	proxied, _ := nacostest.Behind(t, server)
	id := nacostest.NewDataID(t, server)
	f := follow(t, configFor(proxied, id))
	f.await("")

	const wanted = 15 // three times the SDK's burst
	seen, edit := map[string]bool{}, 0
	testenv.Eventually(t, 3*sourcetest.Convergence, "edits to land during the flood", func() bool {
		edit++
		server.Put(id, strconv.Itoa(edit))
		seen[f.state()] = true
		return len(seen) > wanted
	})
	f.await(id + "=" + strconv.Itoa(edit))
	f.hadNoOutage()
}

func instancesShareTheCap(t *testing.T) {
	store := newStore(t, nacostest.Real(t))
	store.Put(sourcetest.Rules(1))
	services := make([]*sourcetest.Service, 4)
	var starting sync.WaitGroup
	for i := range services {
		starting.Go(func() { services[i] = sourcetest.StartWhileDown(t, store.Source) })
	}
	starting.Wait()
	for edit := 1; edit <= 2; edit++ {
		store.Put(sourcetest.Rules(edit))
		for _, service := range services {
			service.Await(edit)
		}
	}
}

func tokenRevoked(t *testing.T) {
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "me", Password: "hunter2"})
	store := newStore(t, double)
	service := serving(t, store)
	double.RevokeTokens()
	store.Put(sourcetest.Rules(2))
	service.Await(2)
	if logins := double.Count("login"); logins < 2 {
		t.Errorf("%d logins", logins)
	}
}

func tokenRenewed(t *testing.T) {
	const lifetime = 20 * time.Second // the SDK takes a new token only every 5 s
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "me", Password: "hunter2", TokenLifetime: lifetime})
	id := nacostest.NewDataID(t, double)
	f := follow(t, configFor(double.Config(), id))
	f.await("")
	lapsed := time.Now().Add(lifetime + time.Second)
	testenv.Eventually(t, 2*lifetime, "a read after the first token lapsed", func() bool {
		return f.Health().LastContact.After(lapsed)
	})
	double.Put(id, "1")
	f.await(id + "=1")
	f.hadNoOutage()
}

// The SDK never frees a client, so retries must not each make one.
func permissionWithdrawn(t *testing.T) {
	double := nacostest.StartDouble(t, nacostest.DoubleOptions{Username: "me", Password: "hunter2"})
	store := newStore(t, double)
	service := serving(t, store)
	double.Refuse(true)
	testenv.Eventually(t, 3*sourcetest.Convergence, "six more attempts", func() bool { return double.Count("login") > 6 })
	service.Holds(1)
	if clients := double.Count("ConnectionSetupRequest"); clients > 3 {
		t.Errorf("%d SDK clients were made", clients)
	}
	store.Put(sourcetest.Rules(2))
	double.Refuse(false)
	service.Await(2)
	store.Put(sourcetest.Rules(3))
	service.Await(3)
}
