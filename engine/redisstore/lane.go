package redisstore

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// senders is the batches in flight to one server. With two, Redis runs one
	// while the next is gathered.
	senders = 2
	// batchTerms bounds how long one script keeps Redis busy.
	batchTerms = 256
)

// A lane is the way to one server. It combines concurrent calls into batches,
// and turns calls away at once from the first failure until a probe succeeds.
//
// A client may ignore deadlines, so senders enter it in the callers' place. One
// that is stuck there is left behind with its link.
type lane struct {
	store *Store

	mu    sync.Mutex
	link  *link             // nil while the server is away
	debts map[string][]debt // by key, while the server is away
}

// A link is a lane from one recovery to the next failure. The lane's lock guards it.
type link struct {
	ctx      context.Context
	cancel   context.CancelFunc
	work     *sync.Cond
	queue    []*batch
	flying   []*batch
	crowded  bool // the last batch had several calls
	watchdog *time.Timer
	alone    *planner // for sendAlone, which runs once at a time
}

// A batch is the calls of one round trip.
type batch struct {
	calls   []*call
	terms   int
	key     string        // one of its keys
	late    int64         // when it times out
	excused bool          // it has been given more time
	done    chan struct{} // nil if its one caller sends it
	// These are final once done is closed.
	sent, answered bool
}

func (b *batch) end() {
	if b.done != nil {
		close(b.done)
	}
}

func (b *batch) wait(ctx context.Context) error {
	if ctx.Done() == nil {
		<-b.done
		return nil
	}
	select {
	case <-b.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// succeeds waits, and reports whether Redis answered. A nil batch was never sent.
func (b *batch) succeeds() bool {
	if b == nil {
		return false
	}
	<-b.done
	return b.answered
}

// laneOf returns the lane of a key. Each master of a cluster has its own, so
// that the loss of one leaves the keys of the others exact.
func (s *Store) laneOf(key string) *lane {
	// Until the client has a slot map, asking it for a master would use the network.
	cluster, ok := s.client.(*redis.ClusterClient)
	if !ok || !s.routed.Load() {
		return s.mainLane
	}
	master, err := cluster.MasterForKey(s.ctx, key)
	if err != nil {
		return s.mainLane
	}
	addr := master.Options().Addr
	l, ok := s.lanes.Load(addr)
	if !ok {
		s.addingLane.Lock()
		defer s.addingLane.Unlock()
		if l, ok = s.lanes.Load(addr); !ok {
			l = s.newLane()
			s.lanes.Store(addr, l)
		}
	}
	return l.(*lane)
}

func (s *Store) newLane() *lane {
	l := &lane{store: s}
	l.open()
	return l
}

// open makes a new link, whose first calls report what was admitted during the outage.
func (l *lane) open() {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, k := l.store, &link{work: sync.NewCond(&l.mu), alone: newPlanner(l.store.sharded)}
	k.ctx, k.cancel = context.WithCancel(s.ctx)
	for range senders {
		if !s.spawn(func() { l.send(k) }) {
			return
		}
	}
	now := s.now()
	for _, debts := range l.debts {
		if c := report(debts, now); c != nil {
			k.enqueue(c)
		}
	}
	l.link, l.debts = k, nil
}

// submit queues c and returns its batch, or nil if the server is away.
func (l *lane) submit(c *call) *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.link == nil {
		return nil
	}
	return l.link.enqueue(c)
}

func (k *link) enqueue(c *call) *batch {
	if len(k.queue) == 0 || k.queue[len(k.queue)-1].terms >= batchTerms {
		k.queue = append(k.queue, &batch{key: c.terms[0].key, done: make(chan struct{})})
		k.work.Signal()
	}
	b := k.queue[len(k.queue)-1]
	b.calls, b.terms = append(b.calls, c), b.terms+len(c.terms)
	return b
}

// withdraw takes c out of its batch, and returns false if that has been sent.
func (l *lane) withdraw(b *batch, c *call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !b.sent {
		b.calls = slices.DeleteFunc(b.calls, func(queued *call) bool { return queued == c })
	}
	return !b.sent
}

// send is a sender's loop. It ends with its link.
func (l *lane) send(k *link) {
	p := newPlanner(l.store.sharded)
	for b := l.next(k); b != nil; b = l.next(k) {
		l.deliver(k, b, p, l.store.client)
	}
}

// sendAlone sends c from the caller's goroutine, which saves two handovers, and
// returns its finished batch. It returns nil unless the lane is idle and its
// client keeps a timeout.
func (l *lane) sendAlone(c *call) *batch {
	l.mu.Lock()
	k := l.link
	if l.store.hasty == nil || k == nil || k.crowded || len(k.flying)+len(k.queue) > 0 {
		l.mu.Unlock()
		return nil
	}
	b := &batch{calls: []*call{c}, key: c.terms[0].key}
	l.launch(k, b)
	l.mu.Unlock()
	l.deliver(k, b, k.alone, l.store.hasty)
	return b
}

func (l *lane) deliver(k *link, b *batch, p *planner, client redis.UniversalClient) {
	if requests := p.plan(b.calls); requests != nil {
		if err := l.store.run(k.ctx, client, requests); err != nil {
			l.fail(k, b.key, err)
			return
		}
		l.store.markReached()
		l.store.noteStragglers(b.calls)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(k.flying, b); i >= 0 {
		k.flying, k.crowded, b.answered = slices.Delete(k.flying, i, i+1), len(b.calls) > 1, true
		b.end()
	}
}

// launch counts b as sent, and starts its timeout. The caller holds the lock.
func (l *lane) launch(k *link, b *batch) {
	k.flying, b.sent, b.late = append(k.flying, b), true, l.store.now()+int64(l.store.timeout)
	if k.watchdog == nil {
		k.watchdog = time.AfterFunc(l.store.timeout, func() { l.watch(k) })
	}
}

// next waits for a batch to send. It returns nil when the link has ended.
func (l *lane) next(k *link) *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	for yielded := false; k.ctx.Err() == nil; {
		switch {
		case len(k.queue) == 0:
			k.work.Wait()
		case k.crowded && !yielded:
			// The callers that the last batch woke are about to call again.
			l.mu.Unlock()
			runtime.Gosched()
			l.mu.Lock()
			yielded = true
		default:
			b := k.queue[0]
			k.queue = slices.Delete(k.queue, 0, 1)
			l.launch(k, b)
			return b
		}
	}
	return nil
}
