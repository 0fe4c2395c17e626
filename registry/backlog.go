package registry

import (
	"context"
	"sync"
)

// A backlog handles items in order, on a goroutine that exists only while
// there are any. Adding never waits: past its capacity, the oldest is dropped.
type backlog[T any] struct {
	capacity int
	handle   func(T)

	mu      sync.Mutex
	waiting []T
	idle    chan struct{} // closed when the goroutine ends; nil while there is none
	closed  bool
}

// add queues item, and reports whether that dropped an older one.
func (b *backlog[T]) add(item T) (dropped bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	if dropped = len(b.waiting) == b.capacity; dropped {
		b.waiting = b.waiting[1:]
	}
	b.waiting = append(b.waiting, item)
	if b.idle == nil {
		b.idle = make(chan struct{})
		go b.drain()
	}
	return dropped
}

func (b *backlog[T]) drain() {
	b.mu.Lock()
	for len(b.waiting) > 0 {
		item := b.waiting[0]
		b.waiting = b.waiting[1:]
		b.mu.Unlock()
		b.handle(item)
		b.mu.Lock()
	}
	close(b.idle)
	b.waiting, b.idle = nil, nil
	b.mu.Unlock()
}

// wait returns when every item has been handled, or ctx ends.
func (b *backlog[T]) wait(ctx context.Context) {
	b.mu.Lock()
	idle := b.idle
	b.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
		}
	}
}

// close drops the items that are waiting, and any added later.
func (b *backlog[T]) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting, b.closed = nil, true
}
