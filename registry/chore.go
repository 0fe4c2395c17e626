package registry

import (
	"sync"
	"sync/atomic"
	"time"
)

// A chore is work that runs a delay after it is asked for. It has no timer and
// no goroutine in between.
type chore struct {
	delay time.Duration
	work  func() (again bool)

	pending atomic.Bool // stays set once the chore is stopped
	running sync.Mutex

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// schedule has the work run, unless it is already due to.
func (c *chore) schedule() {
	if !c.pending.Load() {
		c.arm()
	}
}

func (c *chore) arm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.pending.Swap(true):
	case c.timer == nil:
		c.timer = time.AfterFunc(c.delay, c.run)
	default:
		c.timer.Reset(c.delay)
	}
}

func (c *chore) run() {
	c.running.Lock()
	defer c.running.Unlock()
	c.mu.Lock()
	stopped := c.stopped
	c.pending.Store(stopped)
	c.mu.Unlock()
	if !stopped && c.work() {
		c.schedule()
	}
}

// stop ends the chore for good, and waits for work that has begun.
func (c *chore) stop() {
	c.running.Lock()
	defer c.running.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.pending.Store(true)
	if c.timer != nil {
		c.timer.Stop()
	}
}
