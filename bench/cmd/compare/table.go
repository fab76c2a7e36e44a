package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
)

// A report is everything measured.
type report struct {
	clients   []client
	rows      []row
	overheads []time.Duration
}

// total sums a client's counts, and averages its pace.
func (r report) total(client int) (sum outcome) {
	for _, row := range r.rows {
		o := row.outcomes[client]
		sum.rejected += o.rejected
		sum.failed += o.failed
		sum.pace += o.pace / float64(len(r.rows))
	}
	return sum
}

func (o outcome) paceText() string {
	if o.pace == 0 {
		return "cut off"
	}
	return fmt.Sprintf("%.0f%%", 100*o.pace)
}

func (o outcome) String() string {
	return fmt.Sprintf("%4d %4d %7s", o.rejected, o.failed, o.paceText())
}

func microseconds(d time.Duration) string {
	return fmt.Sprintf("%.1f µs", float64(d)/float64(time.Microsecond))
}

func (r report) print(w io.Writer) error {
	header, units := []string{"Server"}, []string{""}
	totals, costs := []string{"Total, and mean pace"}, []string{"Time added to a call"}
	for i, c := range r.clients {
		header, units = append(header, c.name), append(units, "429s fail    pace")
		totals, costs = append(totals, r.total(i).String()), append(costs, microseconds(r.overheads[i]))
	}
	t := table.New().Headers(header...).Row(units...)
	for _, row := range r.rows {
		cells := []string{row.name}
		for _, o := range row.outcomes {
			cells = append(cells, o.String())
		}
		t.Row(cells...)
	}
	t.Rows(totals, costs).StyleFunc(func(row, column int) lipgloss.Style {
		style := lipgloss.NewStyle().Padding(0, 1).Bold(row == table.HeaderRow || row > len(r.rows)).Faint(row == 0)
		if column > 0 {
			return style.Align(lipgloss.Right)
		}
		return style
	})

	notes := []string{
		"429s: requests that the server rejected.",
		"fail: errors that reached the caller, which then repeated the call.",
		fmt.Sprintf("pace: the best possible time over the time taken, for the whole job from %d goroutines.", workers),
		"",
	}
	for _, c := range r.clients {
		notes = append(notes, c.name+": "+c.setup+".")
	}
	_, err := lipgloss.Fprintln(w, t.String()+"\n"+strings.Join(notes, "\n"))
	return err
}
