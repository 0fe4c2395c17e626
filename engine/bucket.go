package engine

import "time"

// tokens returns the content of a token bucket.
func (c *Cell) tokens(now int64) float64 {
	earned, size := float64(now-c.at)*c.limit.rate, c.limit.size
	if c.limit.spec.WarmUp > 0 {
		earned, size = earned*c.warmFactor(), c.warmSize()
	}
	return min(c.level+earned, float64(size))
}

func (c *Cell) bucketDue(now, ahead, cost int64) int64 {
	// A cost above a cold bucket's size takes the full bucket and leaves a debt.
	need := float64(ahead + min(cost, c.warmSize()))
	tokens := c.tokens(now)
	if tokens >= need {
		return now
	}
	// Counted from the last charge where it can be, the due time is the same whenever it is asked.
	from, level := c.at, c.level
	if tokens >= float64(c.warmSize()) {
		from, level = now, tokens
	}
	return from + c.limit.timeFor((need-level)/c.warmFactor())
}

func (c *Cell) bucketCharge(now, cost int64) {
	// Calls that are only observed may overdraw the bucket, but leave no debt.
	owed := float64(min(0, c.warmSize()-min(cost, c.limit.size)))
	rounding := c.limit.noise * c.limit.rate
	c.level, c.at = max(c.tokens(now)-float64(cost), owed-rounding), now
}

// maxLag bounds how far a pace catches up after its callers ran late.
const maxLag = int64(100 * time.Millisecond)

// pace is what a leaky bucket knows beyond its debt.
type pace struct {
	lastCall int64
	lag      int64 // how long after its due time the last call went

	// Calls in this span and in the one before, for a change of algorithm.
	spanStart, current, previous int64
}

// pacedDue ignores the call's own cost: a call goes when its turn comes, and
// the calls after it wait for what it cost.
func (c *Cell) pacedDue(now, ahead int64) int64 {
	l := c.limit
	due := c.at + l.timeFor(c.level+float64(ahead+c.held)/c.warmFactor())
	if c.held > 0 {
		return max(due, now+l.timeFor(float64(c.held)))
	}
	return due
}

func (c *Cell) pacedCharge(now, since, cost int64) {
	l, p := c.limit, &c.extend().pace
	// A caller who was woken late makes its next call late too, so the lag carries over.
	from := max(since, now-maxLag)
	if p.lag > 0 && now-p.lastCall <= p.lag+int64(time.Millisecond) {
		from = min(from, now-p.lag)
	}
	if next := c.at + l.timeFor(c.level); from > next {
		c.at, c.level = from, 0
	} else if whole := nanos(c.level * l.gap); c.at+whole <= now {
		c.at, c.level = c.at+whole, c.level-float64(whole)*l.rate
	}
	p.lastCall, p.lag = now, 0
	if c.level*l.gap < 1 {
		p.lag = now - c.at
	}
	c.level += float64(cost) / c.warmFactor()
	p.roll(now, l.span)
	p.current += cost
}

func (p *pace) roll(now, span int64) {
	switch passed := now - p.spanStart; {
	case passed >= 2*span || p.current+p.previous == 0:
		p.spanStart, p.current, p.previous = now, 0, 0
	case passed >= span:
		p.spanStart, p.current, p.previous = p.spanStart+span, 0, p.current
	}
}

// pacedUsed returns at least the cost that a pace let through in the last span.
func (c *Cell) pacedUsed(now int64) int64 {
	if c.extra == nil || now-c.extra.pace.lastCall >= c.limit.span {
		return 0
	}
	p := &c.extra.pace
	p.roll(now, c.limit.span)
	return p.current + p.previous
}
