package queue

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type item struct{ rank, index int }

func (i *item) Before(other *item) bool { return i.rank < other.rank }
func (i *item) SetIndex(index int)      { i.index = index }

func TestHeapKeepsTheLeastFirstWhicheverLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h Heap[*item]
	var left []*item
	for step := 0; step < 500 || len(left) > 0; step++ {
		if step < 500 && (len(left) == 0 || random.IntN(9) < 5) {
			left = append(left, &item{rank: random.IntN(50)})
			h.Add(left[len(left)-1])
		} else {
			i := random.IntN(len(left))
			h.Remove(left[i].index)
			left = slices.Delete(left, i, i+1)
		}
		require.Len(t, h, len(left))
		misplaced := func(i *item) bool { return h[i.index] != i || i.Before(h[0]) }
		require.False(t, slices.ContainsFunc(left, misplaced))
	}
	assert.Zero(t, cap(h), "an empty heap keeps no storage")
}
