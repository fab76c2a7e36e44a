package policy

import "container/heap"

// A ranked value can stand in a queue, and is told its index so that it can leave from anywhere.
type ranked[T any] interface {
	before(T) bool
	moveTo(index int)
}

// A queue is a priority queue whose first element is at index zero.
type queue[T ranked[T]] []T

func (q *queue[T]) add(v T)      { heap.Push(q, v) }
func (q *queue[T]) remove(i int) { heap.Remove(q, i) }

func (q *queue[T]) Len() int           { return len(*q) }
func (q *queue[T]) Less(i, j int) bool { return (*q)[i].before((*q)[j]) }

func (q *queue[T]) Swap(i, j int) {
	s := *q
	s[i], s[j] = s[j], s[i]
	s[i].moveTo(i)
	s[j].moveTo(j)
}

func (q *queue[T]) Push(v any) {
	e, _ := v.(T)
	e.moveTo(len(*q))
	*q = append(*q, e)
}

func (q *queue[T]) Pop() any {
	var none T
	last := len(*q) - 1
	if (*q)[last], *q = none, (*q)[:last]; last == 0 && cap(*q) > 64 {
		*q = nil
	}
	return nil
}

// A list is a doubly linked list whose links live in its elements, so that it never allocates.
type list[T any] struct{ first, last *node[T] }

type node[T any] struct {
	prev, next *node[T]
	value      T
}

func (l *list[T]) push(n *node[T], value T) {
	n.prev, n.next, n.value = l.last, nil, value
	if l.last != nil {
		l.last.next = n
	} else {
		l.first = n
	}
	l.last = n
}

func (l *list[T]) remove(n *node[T]) {
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		l.first = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.last = n.prev
	}
	n.prev, n.next = nil, nil
}
