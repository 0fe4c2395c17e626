package harness

import (
	"cmp"
	"math"
	"strconv"
)

// A Unit says how to read a figure.
type Unit int

// The units. Less is better in all but PerSecond.
const (
	Nanoseconds Unit = iota
	PerSecond
	Bytes
	Percent
)

// Format writes a value to about three digits.
func (u Unit) Format(value float64) string {
	switch u {
	case Nanoseconds:
		return scaled(value, " ns", " µs", " ms", " s")
	case PerSecond:
		return scaled(value, "/s", "k/s", "M/s")
	case Bytes:
		return scaled(value, " B", " kB", " MB", " GB")
	default:
		return digits(value) + "%"
	}
}

// compare puts the better value first.
func (u Unit) compare(a, b float64) int {
	if u == PerSecond {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// ratio is above 1 when ours is the better.
func (u Unit) ratio(ours, peer float64) float64 {
	if u == PerSecond {
		return ours / peer
	}
	return peer / ours
}

func scaled(value float64, suffixes ...string) string {
	for value >= 1000 && len(suffixes) > 1 {
		value, suffixes = value/1000, suffixes[1:]
	}
	return digits(value) + suffixes[0]
}

func digits(value float64) string {
	scale := 100.0
	switch {
	case value >= 100:
		scale = 1
	case value >= 10:
		scale = 10
	}
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// Thousands writes a count with commas.
func Thousands(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
