package queue

import "container/heap"

// An Element can stand in a [Heap].
type Element[T any] interface {
	// Before reports whether the element comes before another.
	Before(T) bool
	// SetIndex tells the element where it now stands, which [Heap.Remove] needs.
	SetIndex(int)
}

// A Heap is a priority queue whose elements can leave from anywhere. The first is at index zero, and the
// rest are in no useful order.
type Heap[T Element[T]] []T

// Add puts v in the heap.
func (h *Heap[T]) Add(v T) { heap.Push((*sorter[T])(h), v) }

// Remove takes out the element at an index.
func (h *Heap[T]) Remove(index int) {
	heap.Remove((*sorter[T])(h), index)
	if len(*h) == 0 && cap(*h) > 1 {
		*h = nil // A line that was long once keeps no storage.
	}
}

// sorter is a Heap as container/heap sees it.
type sorter[T Element[T]] []T

func (s *sorter[T]) Len() int           { return len(*s) }
func (s *sorter[T]) Less(i, j int) bool { return (*s)[i].Before((*s)[j]) }

func (s *sorter[T]) Swap(i, j int) {
	all := *s
	all[i], all[j] = all[j], all[i]
	all[i].SetIndex(i)
	all[j].SetIndex(j)
}

func (s *sorter[T]) Push(v any) {
	e, _ := v.(T)
	e.SetIndex(len(*s))
	*s = append(*s, e)
}

func (s *sorter[T]) Pop() any {
	last := len(*s) - 1
	clear((*s)[last:])
	*s = (*s)[:last]
	return nil
}
