package harness

import (
	"log"
	"slices"
	"strings"
	"testing"
	"time"
)

// scripted returns a contender that yields values in turn, and notes each turn.
func scripted(name string, turns *[]string, values ...float64) Contender {
	return Contender{name, func(testing.TB) Run {
		return func(time.Duration) []Sample {
			*turns = append(*turns, name)
			value := values[0]
			values = values[1:]
			return Readings(value)
		}
	}}
}

func TestReportJudgesMediansAgainstTheBestPeer(t *testing.T) {
	var turns []string
	row := Row{
		Name:    "job",
		Figures: []Figure{{Unit: Nanoseconds, Target: Target{Times(2)}}},
		Ours:    scripted("us", &turns, 10, 900, 20),
		Peers:   []Contender{scripted("slow", &turns, 5000, 5000, 5000), scripted("fast", &turns, 30, 1, 31)},
		Asides:  []Contender{scripted("aside", &turns, 1, 1, 1)},
	}
	var out strings.Builder
	if err := Report(t.Context(), &out, []Row{row}, Plan{Rounds: 3}); err != nil {
		t.Fatal(err)
	}
	if want := "| job | 20 ns | fast: 30 ns | 1.5x | 2x | MISSED | slow: 5 µs; aside: 1 ns |"; !strings.Contains(out.String(), want) {
		t.Errorf("want the line %s in:\n%s", want, &out)
	}
	if want := strings.Fields("us slow fast aside  slow fast aside us  fast aside us slow"); !slices.Equal(turns, want) {
		t.Errorf("the turns were %v, want %v", turns, want)
	}
}

func TestTargets(t *testing.T) {
	for _, c := range []struct {
		unit       Unit
		target     Target
		ours, peer float64
		text       string
		met        bool
	}{
		{Nanoseconds, Target{Times(2)}, 10, 20, "2x", true},
		{PerSecond, Target{Times(2)}, 10, 20, "2x", false},
		{PerSecond, Target{Times(0.95), Over(10_000)}, 9600, 10_000, "0.95x, over 10k/s", false},
		{Nanoseconds, Target{AtMostTimes(12)}, 121, 10, "at most 12 times the peer's", false},
		{Nanoseconds, Target{Adds(400)}, 499, 100, "adds under 400 ns", true},
		{Bytes, Target{Under(200e6)}, 200e6, 0, "under 200 MB", false},
		{Nanoseconds, Target{NoAllocs}, 1, 1, "no allocation", false},
	} {
		result := Result{
			Figure: Figure{Unit: c.unit, Target: c.target},
			Ours:   Score{Sample: Sample{Value: c.ours, Allocs: 0.5}},
			Peer:   &Score{Sample: Sample{Value: c.peer}},
		}
		if text, met := result.Judge(); text != c.text || met != c.met {
			t.Errorf("%v against %v: got %q %v, want %q %v", c.ours, c.peer, text, met, c.text, c.met)
		}
	}
}

func TestReportGoesOnAfterAWrongAnswerOrAMissingProgram(t *testing.T) {
	cleaned := false
	refusing := Contender{"refuser", func(t testing.TB) Run {
		t.Cleanup(func() { cleaned = true })
		return Load{Callers: 2, Span: 10, Want: AllAdmitted}.Of(t, func(int) bool { return false })
	}}
	rows := []Row{{Name: "wrong", Ours: refusing}, {Name: "absent", Needs: "no-such-program"}}
	var out strings.Builder
	err := Report(t.Context(), &out, rows, Plan{Rounds: 1, Time: time.Millisecond})
	if err == nil || !strings.Contains(err.Error(), "wrong: refuser: 0 of") || !cleaned {
		t.Errorf("got error %v, cleaned up: %v", err, cleaned)
	}
	for _, want := range []string{"FAILED", "not run: no-such-program is not on PATH"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
}

// A test server logs when it needs a second try to start.
func TestAJobMayLog(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	if err := Within(t.Context(), func(t testing.TB) { t.Logf("try %d", 2) }); err != nil || !strings.Contains(logged.String(), "try 2") {
		t.Errorf("got error %v, and the log %q", err, &logged)
	}
}
