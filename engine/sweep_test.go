package engine

import (
	"math/rand/v2"
	"testing"
	"time"
)

func (t *Table) cellsKept() (cells int) {
	if slabs := t.cells.cells.Load(); slabs != nil {
		for _, slab := range *slabs {
			cells += len(slab)
		}
	}
	return cells
}

func (t *Table) slotsKept() (slots int) {
	t.eachPage(func(_ *index, p *page) { slots += len(p.slots) })
	return slots
}

// Under one call a minute, a key is admitted exactly when a map of last calls says so.
func TestTableAgreesWithAMapThroughGrowthChurnAndSweeps(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		ids := make([]uint64, 60_000>>(2*(seed%4)))
		for i := range ids {
			// Half of the seeds crowd one shard, so that it has many pages.
			ids[i] = random.Uint64() >> (seed / 4 * shardBits)
		}
		table, q := new(Table), NewQuota(Spec{Count: 1, Interval: time.Minute}, nil, len(ids), Edition{})
		last, now := map[uint64]int64{}, int64(0)
		for range 30 {
			for range random.IntN(len(ids)) >> random.IntN(6) {
				id := ids[random.IntN(len(ids))]
				at, seen := last[id]
				want := !seen || now-at >= 60*sec
				if takeKey(table, q, id, "", now) != want {
					t.Fatalf("seed %d: at %d s, a key last admitted at %d s: admitted is not %v", seed, now/sec, at/sec, want)
				}
				if want {
					last[id] = now
				}
			}
			now += random.Int64N(50 * sec)
			table.Sweep(q, now)
			var active int64
			for _, at := range last {
				if at+60*sec+int64(SweepGrace) > now {
					active++
				}
			}
			if stats := table.Stats(); stats.Keys != active || stats.Overflowed > 0 {
				t.Fatalf("seed %d: %+v, want %d keys", seed, stats, active)
			}
		}
	}
}

func TestAFewScatteredKeysKeepLittleMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, q := new(Table), NewQuota(Spec{Count: 1, Interval: time.Minute}, nil, 1<<20, Edition{})
	held := map[uint64]*Cell{}
	for i := range 200_000 {
		id, at := random.Uint64(), int64(0)
		if i%100 == 0 {
			at = 30 * sec
		}
		if takeKey(table, q, id, "", at); i%50_000 == 49_999 {
			held[id] = table.Cell(id, q, q.Base(), at)
			if len(held)%2 == 0 {
				held[id].Hold(1)
			} else {
				held[id].Pin()
			}
		}
	}
	table.Sweep(q, 70*sec)
	if cells, slots := table.cellsKept(), table.slotsKept(); cells > (3+len(held))*slabCells || slots > 16_000 {
		t.Errorf("%d keys keep %d cells and %d slots", table.Stats().Keys, cells, slots)
	}
	for id, cell := range held {
		if table.Cell(id, q, q.Base(), 70*sec) != cell {
			t.Error("a cell moved while it was held or pinned")
		}
	}
}

func TestANewKeyInheritsNothingFromADroppedOne(t *testing.T) {
	var cells slabs
	n, _ := cells.take(1)
	cells.cell(n).used = 5
	cells.free(n)
	if again, ok := cells.take(1); !ok || again != n || *cells.cell(n) != (Cell{}) {
		t.Errorf("took cell %d of %d: %+v", again, n, *cells.cell(n))
	}
}

func TestInheritedUsageTakesOnlyTheRoomItNeeds(t *testing.T) {
	var shared, heir Cell
	shared.reset(NewLimit(perSecond(SlidingWindow, 100), Edition{}), 0)
	for at := range int64(100) {
		shared.Charge(at*ms, 1)
	}
	now := sec + 93*ms
	shared.Charge(now, 1)
	heir.copyUsage(&shared)
	if room := len(heir.extra.older.ring); room != 8 {
		t.Errorf("6 runs have room for %d", room)
	}
	for ; now < 3*sec; now += ms / 2 {
		if got, want := heir.Take(now, 3), shared.Take(now, 3); got != want {
			t.Fatalf("at %d the copy is due at %d, want %d", now, got, want)
		}
	}
}

func TestAFullTableFindsRoomAmongItsIdleKeys(t *testing.T) {
	for _, room := range []int{1, 5, 100, 300, 5000, 50_000} {
		random := rand.New(rand.NewPCG(3, 4))
		table, q := new(Table), NewQuota(perSecond(SlidingWindow, 1), nil, room, Edition{})
		// A tenth of the keys are active at any time, and no sweep runs.
		calls := max(20_000, 10*room)
		for i := range calls {
			takeKey(table, q, random.Uint64(), "", int64(i)*10*sec/int64(room))
		}
		if stats := table.Stats(); stats.Overflowed > uint64(calls/50) {
			t.Errorf("room for %d: %d of %d new keys overflowed", room, stats.Overflowed, calls)
		}
		if cells, slots := table.cellsKept(), table.slotsKept(); cells > room+slabCells || slots > 6*room+1024 {
			t.Errorf("room for %d: %d cells and %d slots", room, cells, slots)
		}
	}
}
