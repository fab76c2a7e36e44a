package redisstore_test

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/policy"
	"github.com/headroom/headroom/policy/redisstore"
)

// A model follows the rules of policy.Step, but adds up its entries each time.
type model struct {
	policy.Tally
	entries           map[string]modelEntry
	ceilingAt, noteAt time.Time
}

type modelEntry struct {
	policy.Step
	at time.Time
}

func (m *model) apply(s policy.Step, now time.Time) policy.Tally {
	maps.DeleteFunc(m.entries, func(_ string, e modelEntry) bool { return now.Sub(e.at) > policy.LeaseTime })
	if e, ok := m.entries[s.Member]; ok {
		s.Known = e.Used
	}
	m.entries[s.Member] = modelEntry{s, now}
	m.Used, m.InFlight, m.Held, m.Granted, m.Members = m.Used+s.Used-s.Known, 0, 0, 0, len(m.entries)
	for _, e := range m.entries {
		m.InFlight, m.Held = m.InFlight+e.InFlight, m.Held+e.Held
	}
	if at := now.Add(-s.NoteAge); s.Epoch == m.Epoch && s.Note != "" && !at.Before(m.noteAt) {
		m.Note, m.noteAt, m.NoteTotal = s.Note, at, m.Used+m.Held
	}
	if offer := min(s.Want, s.Ceiling-m.Used-m.Held); s.Epoch == m.Epoch && offer > 0 && offer >= s.Least {
		m.Granted, m.Held, m.Ceiling, m.ceilingAt = offer, m.Held+offer, s.Ceiling, now
		s.Held += offer
		m.entries[s.Member] = modelEntry{s, now}
	}
	if !m.ceilingAt.IsZero() {
		m.CeilingAge = now.Sub(m.ceilingAt)
	}
	if !m.noteAt.IsZero() {
		m.NoteAge = now.Sub(m.noteAt)
	}
	return m.Tally
}

func TestStepsFollowTheContract(t *testing.T) {
	t.Parallel()
	srv := newServer(t)
	store := srv.open(t)
	random := rand.New(rand.NewPCG(1, 7))
	quarters := func(most int) float64 { return float64(random.IntN(4*most)) / 4 }
	first := policy.Step{Key: keyA, Member: "0"}
	m := model{Epoch: step(t, store, first).Epoch, entries: map[string]modelEntry{}}
	m.apply(first, srv.now)

	used, grants := map[string]float64{}, 0
	for i := range 400 {
		srv.pass([]time.Duration{0, time.Microsecond, time.Second / 2, time.Second / 2, time.Second}[random.IntN(5)])
		member := strconv.Itoa(random.IntN(5))
		s := policy.Step{
			Key: keyA, Member: member, Epoch: []string{"", "other", m.Epoch, m.Epoch, m.Epoch}[random.IntN(5)],
			Known: used[member], Used: used[member] + quarters(10), InFlight: quarters(3), Held: quarters(5),
			Want: quarters(10), Least: quarters(3), Ceiling: m.Used + quarters(50),
			Note: []string{"", `note "` + strconv.Itoa(i) + `" %s \ é`}[random.IntN(2)], NoteAge: time.Duration(random.IntN(4)) * time.Second / 2,
		}
		used[member] = s.Used
		want := m.apply(s, srv.now)
		require.Equal(t, want, step(t, store, s), "step %d", i)
		if random.IntN(4) == 0 {
			require.Equal(t, want, step(t, store, s), "step %d, repeated", i)
		}
		if want.Granted > 0 {
			grants++
		}
	}
	assert.Greater(t, grants, 50)
}

func TestFiguresKeepTheirPrecision(t *testing.T) {
	t.Parallel()
	store := newServer(t).open(t)
	for i, figure := range []float64{0.1, 1.0 / 3, 1e-9, 1<<53 - 1, 123456789012.34567, math.Nextafter(1, 2)} {
		key := strconv.Itoa(i)
		step(t, store, policy.Step{Key: key, Member: "a", Used: figure, InFlight: figure, Held: figure})
		got := step(t, store, policy.Step{Key: key, Member: "b"})
		assert.Equal(t, policy.Tally{Epoch: got.Epoch, Used: figure, InFlight: figure, Held: figure, Members: 2}, got)
	}
}

func TestAFigureThatIsNotFiniteIsRefused(t *testing.T) {
	t.Parallel()
	srv := newServer(t)
	store := srv.open(t)
	for _, s := range []policy.Step{{Used: math.NaN()}, {Ceiling: math.Inf(1)}} {
		_, err := tryStep(store, s)
		assert.ErrorContains(t, err, "not finite")
	}
	assert.Empty(t, srv.Keys())
}

func TestConcurrentGrantsStayUnderTheCeiling(t *testing.T) {
	t.Parallel()
	srv := newServer(t)
	stores := []policy.Store{srv.open(t), open(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{srv.Addr()}}))}
	epoch := step(t, stores[0], policy.Step{Key: keyA, Member: "first"}).Epoch
	granted := make([]float64, 30)
	var members sync.WaitGroup
	for i := range granted {
		members.Go(func() {
			granted[i] = step(t, stores[i%2], policy.Step{Key: keyA, Member: strconv.Itoa(i), Epoch: epoch, Want: 7, Least: 1, Ceiling: 100}).Granted
		})
	}
	members.Wait()
	sum := 0.0
	for _, g := range granted {
		sum += g
	}
	assert.Equal(t, 100.0, sum)
}

func TestAnUnreadableRecordStartsAfresh(t *testing.T) {
	t.Parallel()
	totals := func(value string) func(*server) { return func(s *server) { s.HSet(recordA, "totals", value) } }
	text := func(key string) func(*server) {
		return func(s *server) {
			s.Del(key)
			assert.NoError(t, s.Set(key, "text"))
		}
	}
	for name, spoil := range map[string]func(*server){
		"flushed":                   func(s *server) { s.FlushAll() },
		"expired":                   func(s *server) { s.pass(time.Hour) },
		"record evicted":            func(s *server) { s.Del(recordA) },
		"members evicted":           func(s *server) { s.Del(membersA) },
		"record of the wrong type":  text(recordA),
		"members of the wrong type": text(membersA),
		"no epoch":                  func(s *server) { s.HSet(recordA, "epoch", "") },
		"an entry missing":          func(s *server) { s.HDel(recordA, "m:b") },
		"own entry garbled":         func(s *server) { s.HSet(recordA, "m:a", "1 two 3") },
		"a lapsed entry garbled":    func(s *server) { s.HSet(recordA, "m:b", "1 2"); s.pass(2 * policy.LeaseTime) },
		"totals garbled":            totals("\x00\xff"),
		"totals too few":            totals("1 2 3"),
		"totals not finite":         totals("1 nan inf 0 0 0 0 0"),
		"a note from the future":    totals("1 0 0 0 0 0 0 9.0e+15"),
		"the clock set back":        func(s *server) { s.SetTime(s.now.Add(-time.Minute)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			srv := newServer(t)
			store := srv.open(t)
			step(t, store, policy.Step{Key: keyA, Member: "b", Used: 20, Held: 5})
			old := step(t, store, policy.Step{Key: keyA, Member: "a", Used: 10}).Epoch
			spoil(srv)

			next := policy.Step{Key: keyA, Member: "a", Epoch: old, Used: 12, Known: 10, Want: 4, Ceiling: 100}
			got := step(t, store, next)
			assert.NotEqual(t, old, got.Epoch)
			assert.Equal(t, policy.Tally{Epoch: got.Epoch, Used: 2, Members: 1}, got)
			next.Epoch = got.Epoch
			assert.Equal(t, 4.0, step(t, store, next).Granted)
		})
	}
}

func TestAClockSetBackALittleGivesNoNegativeAge(t *testing.T) {
	t.Parallel()
	srv := newServer(t)
	store := srv.open(t)
	s := policy.Step{Key: keyA, Member: "a", Want: 1, Ceiling: 9, Note: "note"}
	s.Epoch = step(t, store, s).Epoch
	step(t, store, s)
	srv.SetTime(srv.now.Add(-time.Second))
	assert.Equal(t, policy.Tally{Epoch: s.Epoch, Members: 1, Ceiling: 9, Note: "note"}, step(t, store, policy.Step{Key: keyA, Member: "a"}))
}

func TestKeysHaveThePrefixAndAnExpiry(t *testing.T) {
	t.Parallel()
	srv := newServer(t)
	for _, store := range []policy.Store{srv.open(t), srv.open(t, redisstore.WithPrefix("shop"), redisstore.WithExpiry(24*time.Hour))} {
		assert.Equal(t, 3.0, step(t, store, policy.Step{Key: keyA, Member: "a", Used: 3}).Used)
		pause(t, store, time.Minute, keyA)
	}
	expiries := map[string]time.Duration{}
	for _, key := range srv.Keys() {
		expiries[key] = srv.TTL(key)
	}
	assert.Equal(t, map[string]time.Duration{
		recordA: time.Hour, membersA: time.Hour, pauses: time.Hour,
		"shop:v1:{" + keyA + "}": 24 * time.Hour, "shop:v1:{" + keyA + "}:members": 24 * time.Hour, "shop:v1:{pauses}": time.Hour,
	}, expiries)
}

// The fixture is never edited: during a rollout, old and new releases share records.
func TestVersion1IsRead(t *testing.T) {
	t.Parallel()
	var fixture struct {
		Now              time.Time
		Hashes           map[string]map[string]string
		SortedSets       map[string]map[string]float64
		Channel, Message string
	}
	data, err := os.ReadFile("testdata/version1.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &fixture))
	srv := newServer(t)
	srv.SetTime(fixture.Now)
	for key, fields := range fixture.Hashes {
		for field, value := range fields {
			srv.HSet(key, field, value)
		}
	}
	for key, scores := range fixture.SortedSets {
		for member, score := range scores {
			_, err := srv.ZAdd(key, score, member)
			require.NoError(t, err)
		}
	}

	store := srv.open(t)
	assert.Equal(t, policy.Tally{
		Epoch: "K5QJ2M7XW3ZD", Used: 45.5, InFlight: 1, Held: 3, Members: 1, Ceiling: 100, CeilingAge: 1250 * time.Millisecond,
		Note: `{"size":100,"remaining":61,"cost":1,"included":38,"took":0.02}`, NoteAge: 1500 * time.Millisecond, NoteTotal: 44,
	}, step(t, store, policy.Step{Key: keyA, Member: "HERE", Used: 35, InFlight: 1, Held: 3}))

	e := watch(store)
	srv.awaitSubscribers(t, 1)
	srv.Publish(fixture.Channel, fixture.Message)
	e.hears(t, map[string]time.Duration{keyA: 30 * time.Second, keyB: 1500 * time.Millisecond})
}
