package etcd_test

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
	"github.com/hotlimit/hotlimit/internal/faultproxy"
	"github.com/hotlimit/hotlimit/internal/sourcetest"
	"github.com/hotlimit/hotlimit/internal/testenv"
	"github.com/hotlimit/hotlimit/watcher/etcd"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"killed and restarted":        killedAndRestarted,
		"compaction after a put":      compactionAfterPut,
		"compaction after a delete":   compactionAfterDelete,
		"restore to a lower revision": restoreToLowerRevision,
		"wiped":                       wiped,
		"another cluster":             anotherCluster,
		"loss of the leader":          lossOfLeader,
		"member cut off":              memberCutOff,
		"half-open for a moment":      halfOpenForAMoment,
	})
}

func killedAndRestarted(t *testing.T) {
	s := newScene(t)
	s.server.Stop()
	s.service.AwaitStale()
	s.service.Holds(1)
	must(t, s.server.Restart())
	s.operator.edit(2)
	s.service.Await(2)
}

// halfOpenForAMoment is the slowest case: the network is back before the
// service has noticed that its connection is dead.
func halfOpenForAMoment(t *testing.T) {
	s := newScene(t)
	s.link.BlackHole()
	s.link.Heal()
	s.operator.edit(2)
	s.service.Await(2)
}

func (s scene) compactWhileCutOff(change func()) {
	s.link.Cut()
	change()
	var revision int64
	for n := range 5 {
		revision = s.operator.do(clientv3.OpPut("/other", fmt.Sprint(n))).Put().Header.Revision
	}
	_, err := s.operator.Compact(s.operator.t.Context(), revision, clientv3.WithCompactPhysical())
	must(s.operator.t, err)
	s.service.AwaitStale()
	s.link.Heal()
}

func compactionAfterPut(t *testing.T) {
	s := newScene(t)
	s.compactWhileCutOff(func() { s.operator.edit(2) })
	s.service.Await(2)
}

func compactionAfterDelete(t *testing.T) {
	s := newScene(t)
	s.service.ExpectLifting()
	s.compactWhileCutOff(func() { s.operator.remove(key) })
	s.service.AwaitNone()
}

func restoreToLowerRevision(t *testing.T) {
	s := newScene(t)
	backup := t.TempDir()
	s.server.Stop()
	must(t, os.CopyFS(backup, os.DirFS(s.server.Dir())))
	must(t, s.server.Restart())
	for n := 2; n <= 20; n++ {
		s.operator.edit(n)
	}
	s.service.Await(20)

	s.server.Stop()
	must(t, os.RemoveAll(s.server.Dir()))
	must(t, os.CopyFS(s.server.Dir(), os.DirFS(backup)))
	must(t, s.server.Restart())
	s.service.Await(1)
	s.operator.edit(2)
	s.service.Await(2)
}

func (s scene) wipe() {
	s.server.Stop()
	must(s.operator.t, os.RemoveAll(s.server.Dir()))
	must(s.operator.t, s.server.Restart())
}

func wiped(t *testing.T) {
	s := newScene(t)
	s.wipe()
	s.service.AwaitMissing(1)

	// Neither a revision that passes the old one nor a reconnect lifts it.
	for range 5 {
		s.operator.put("/other", "x")
	}
	s.link.Cut()
	s.service.AwaitStale()
	s.link.Heal()
	s.service.AwaitMissing(1)

	s.service.ExpectLifting()
	s.operator.put(key, "[]")
	s.service.AwaitNone()
}

func anotherCluster(t *testing.T) {
	token := "first"
	s := newScene(t, func(config *embed.Config) { config.InitialClusterToken = token })
	s.link.Cut()
	token = "second"
	s.wipe()
	for range 5 {
		s.operator.put("/other", "the revision is higher than before")
	}
	s.link.Heal()
	s.service.AwaitMissing(1)
	s.operator.edit(2)
	s.service.Await(2)
}

// A clusterScene is a service whose connection is to members[0] of three.
type clusterScene struct {
	members []*embedetcd.Server
	service *sourcetest.Service
}

func newClusterScene(t *testing.T) clusterScene {
	members := make([]*embedetcd.Server, 3)
	var peers, named []string
	for i := range members {
		peers = append(peers, testenv.ReserveAddr(t))
		named = append(named, fmt.Sprintf("m%d=http://%s", i, peers[i]))
	}
	// No member is ready until most of them run.
	var starting sync.WaitGroup
	errs := make([]error, len(members))
	for i := range members {
		starting.Go(func() {
			members[i], errs[i] = embedetcd.Start("", func(config *embed.Config) {
				urls := []url.URL{{Scheme: "http", Host: peers[i]}}
				config.Name, config.InitialCluster = fmt.Sprint("m", i), strings.Join(named, ",")
				config.ListenPeerUrls, config.AdvertisePeerUrls = urls, urls
			})
			if errs[i] == nil {
				t.Cleanup(func() { members[i].Close() })
			}
		})
	}
	starting.Wait()
	for _, err := range errs {
		must(t, err)
	}
	newOperator(t, members[0]).edit(1)
	leader := slices.IndexFunc(members, func(member *embedetcd.Server) bool {
		return member.Etcd().Server.Leader() == member.Etcd().Server.MemberID()
	})
	if leader > 0 {
		members[0], members[leader] = members[leader], members[0]
	}

	links := make([]*faultproxy.Proxy, len(members))
	endpoints := make([]string, len(members))
	for i, member := range members {
		links[i] = faultproxy.New(t, member.Addr())
		endpoints[i] = links[i].Addr()
	}
	// Members that do not answer must not delay the start, either.
	links[1].BlackHole()
	links[2].BlackHole()
	service := sourcetest.Start(t, etcd.New(newClient(t, plainConfig(endpoints...)), key))
	service.Await(1)
	links[1].Heal()
	links[2].Heal()
	return clusterScene{members, service}
}

func lossOfLeader(t *testing.T) {
	s := newClusterScene(t)
	s.members[0].Etcd().Server.HardStop() // with no handover of the leadership
	s.members[0].Stop()
	newOperator(t, s.members[1]).edit(2)
	s.service.Await(2)
}

func memberCutOff(t *testing.T) {
	s := newClusterScene(t)
	s.members[0].Etcd().Server.PauseSending() // clients can still reach it
	defer s.members[0].Etcd().Server.ResumeSending()
	newOperator(t, s.members[1]).edit(2)
	s.service.Await(2)
}

// By then a plain client waits about a minute between attempts to reconnect.
func TestOutageOfOverTwoMinutes(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := newScene(t)
	enableAuth(t, s.operator)
	root := operator{newClient(t, withUser(etcd.ClientConfig(s.server.Addr()), "root", password)), t}
	s.service.Close()
	withLogin := sourcetest.Start(t, etcd.New(newClient(t, withUser(plainConfig(s.link.Addr()), "reader", password)), key))
	withLogin.Await(1)
	plain := newScene(t)

	s.server.Stop()
	plain.server.Stop()
	time.Sleep(135 * time.Second)
	must(t, s.server.Restart())
	must(t, plain.server.Restart())
	root.edit(2)
	plain.operator.edit(2)
	written := time.Now()
	withLogin.Await(2)
	plain.service.Await(2)
	t.Logf("both converged %v after the write", time.Since(written))
}
