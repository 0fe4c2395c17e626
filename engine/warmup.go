package engine

import (
	"math"
	"time"
)

// coldFactor is how many times slower than its count a cold limit is.
const coldFactor = 3

// warmth is a limit's warm-up. It moves once per tick.
type warmth struct {
	heat   float64 // 0 is cold; from one half up the whole count applies
	tick   int64   // the start of the current tick
	passed int64   // the cost admitted in it
}

// tick is a second, or for a slow limit long enough to see a cold call.
func (l *Limit) tick() int64 {
	return max(int64(time.Second), l.span, l.timeFor(coldFactor))
}

// warm brings the warm-up to now. Traffic heats it. Time cools it, unless it
// is still warming and the traffic keeps up with the cold rate.
func (c *Cell) warm(now int64) {
	l, w := c.limit, &c.extend().warmth
	tick := l.tick()
	if w.heat == 0 && w.passed == 0 {
		w.tick = now
		return
	}
	ticks := (now - w.tick) / tick
	if ticks <= 0 || l.rate == 0 {
		return
	}
	perTick := float64(tick) * l.rate
	cooling := float64(tick) / float64(l.spec.WarmUp)
	if w.heat > 0.5 || float64(w.passed) < max(1, math.Floor(perTick/coldFactor+1e-9)) {
		w.heat = max(0, w.heat-cooling)
	}
	w.heat = min(1, w.heat+cooling*float64(w.passed)/perTick)
	w.heat = max(0, w.heat-cooling*float64(ticks-1))
	w.tick, w.passed = w.tick+ticks*tick, 0
}

// warmFactor returns the part of its count that the limit allows now.
func (c *Cell) warmFactor() float64 {
	if c.limit.spec.WarmUp == 0 {
		return 1
	}
	if c.extra == nil {
		return 1.0 / coldFactor
	}
	return 1 / (1 + (coldFactor-1)*max(0, 1-2*c.extra.warmth.heat))
}

// warmSize returns the limit's size under its warm-up. A small count still admits a call.
func (c *Cell) warmSize() int64 {
	if c.limit.spec.WarmUp == 0 {
		return c.limit.size
	}
	return min(c.limit.size, max(1, int64(float64(c.limit.size)*c.warmFactor()+1e-9)))
}

// coldAt returns a time by which the warm-up has cooled, with no more traffic.
func (c *Cell) coldAt() int64 {
	if c.extra == nil || c.extra.warmth.heat == 0 && c.extra.warmth.passed == 0 {
		return c.at
	}
	return c.extra.warmth.tick + 2*c.limit.tick() + int64(c.limit.spec.WarmUp)
}
