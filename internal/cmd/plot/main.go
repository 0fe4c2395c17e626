// Command plot draws what each algorithm admits from the same bursty traffic,
// as an SVG on standard output.
package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/hotlimit/hotlimit/engine"
)

const (
	count    = 100 // a second
	duration = 10 * time.Second
	bar      = 100 * time.Millisecond
	maxQueue = 500 * time.Millisecond

	margin, barWidth, callHeight, panelHeight = 20, 8, 0.7, 124
)

// arrivals returns the times of the calls: a quiet 40 a second, a spike across
// the edge of a second, and three seconds of overload.
func arrivals() (times []time.Duration) {
	for t := time.Duration(0); t < duration; {
		times = append(times, t)
		switch {
		case t >= 1800*time.Millisecond && t < 2200*time.Millisecond:
			t += time.Second / 1000
		case t >= 5*time.Second && t < 8*time.Second:
			t += time.Second / 400
		default:
			t += time.Second / 40
		}
	}
	return times
}

type histogram [(duration + maxQueue) / bar]int

// admit counts the calls that spec lets go, by the time at which they go.
func admit(spec engine.Spec, calls []time.Duration) (admitted histogram, total int) {
	var cell engine.Cell
	cell.Follow(engine.NewLimit(spec, engine.Edition{}))
	for _, arrived := range calls {
		due, latest := cell.Due(int64(arrived), 0, 1), int64(arrived)
		if spec.Algorithm == engine.LeakyBucket {
			latest += int64(maxQueue)
		}
		if due <= latest {
			cell.Charge(due, 1)
			admitted[time.Duration(due)/bar]++
			total++
		}
	}
	return admitted, total
}

func (h *histogram) draw(baseline int, colour string) {
	var path strings.Builder
	for i, calls := range h[:duration/bar] {
		if calls > 0 {
			fmt.Fprintf(&path, "M%d %dv-%.1f", margin+barWidth*i+barWidth/2, baseline, float64(calls)*callHeight)
		}
	}
	fmt.Printf("<path stroke=%q stroke-width=\"%d\" d=%q/>\n", colour, barWidth-1, path.String())
}

func label(x, y int, anchor, text string) {
	fmt.Printf("<text x=\"%d\" y=\"%d\" text-anchor=%q>%s</text>\n", x, y, anchor, text)
}

func main() {
	panels := []struct {
		title string
		spec  engine.Spec
	}{
		{"sliding-window (default)", engine.Spec{}},
		{"fixed-window", engine.Spec{Algorithm: engine.FixedWindow}},
		{"token-bucket", engine.Spec{Algorithm: engine.TokenBucket, Capacity: count}},
		{"leaky-bucket, 500 ms queue", engine.Spec{Algorithm: engine.LeakyBucket}},
		{"warm-up over 5 s", engine.Spec{WarmUp: 5 * time.Second}},
		{"paced warm-up over 5 s", engine.Spec{Algorithm: engine.LeakyBucket, WarmUp: 5 * time.Second}},
	}
	calls := arrivals()
	var offered histogram
	for _, t := range calls {
		offered[t/bar]++
	}
	width, height := 2*margin+barWidth*int(duration/bar), panelHeight*len(panels)+2*margin
	fmt.Printf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\" font-size=\"12\">\n", width, height)
	fmt.Println(`<rect width="100%" height="100%" fill="white"/>`)
	label(margin, margin, "start", fmt.Sprintf("Calls in each 100 ms under a count of %d a second. Grey: offered. Blue: admitted.", count))
	for i, panel := range panels {
		panel.spec.Count, panel.spec.Interval = count, time.Second
		admitted, total := admit(panel.spec, calls)
		baseline := panelHeight*(i+1) + margin/2
		label(width-margin, baseline-panelHeight/2, "end", fmt.Sprintf("%s: %d of %d", panel.title, total, len(calls)))
		offered.draw(baseline, "#d4d8dd")
		admitted.draw(baseline, "#1f62c4")
		for t := time.Duration(0); t <= duration; t += time.Second {
			label(margin+barWidth*int(t/bar), baseline+14, "middle", t.String())
		}
	}
	fmt.Println("</svg>")
}
