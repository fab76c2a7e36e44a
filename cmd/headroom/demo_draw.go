package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"charm.land/lipgloss/v2/table"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/headroom/headroom/mocksrv"
)

// These widths fit the demo into 80 columns.
const (
	demoNameWidth  = 18
	demoLabelWidth = 10
	demoColumns    = 48
)

var (
	demoBold  = lipgloss.NewStyle().Bold(true)
	demoFaint = lipgloss.NewStyle().Faint(true)
	demoSent  = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	demoBad   = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

func drawDemoIntro(out io.Writer, j demoJob) error {
	_, err := lipgloss.Fprintf(out, "%s\n%s\n\n",
		demoBold.Render(fmt.Sprintf("%d calls from %d goroutines, to an API that allows %d every %v.", j.calls, j.workers, j.quota, j.window)),
		demoFaint.Render("Each client has its default settings, and its own mock server on loopback."))
	return err
}

// newDemoProgress draws only on a terminal.
func newDemoProgress(out io.Writer) *mpb.Progress {
	return mpb.New(mpb.WithOutput(out), mpb.WithWidth(demoNameWidth+demoLabelWidth+demoColumns))
}

func addDemoBar(progress *mpb.Progress, r *demoRun, calls int) *mpb.Bar {
	counts := decor.Any(func(decor.Statistics) string {
		return fmt.Sprintf("%3d done  %3d failed  %3d × 429", r.done.Load(), r.failed.Load(), r.rejected.Load())
	})
	return progress.New(int64(calls), mpb.BarStyle().Lbound("").Filler("█").Tip("█").Padding("░").Rbound(""),
		mpb.BarWidth(26),
		mpb.PrependDecorators(decor.Name(r.name, decor.WC{W: demoNameWidth - 1, C: decor.DindentRight})),
		mpb.AppendDecorators(counts))
}

func drawDemoResults(out io.Writer, runs []*demoRun) error {
	_, err := lipgloss.Fprintf(out, "\n%s\n%s\n", demoTimelines(runs), demoTable(runs))
	return err
}

// demoTimelines draws every run on the same scales of time and height.
func demoTimelines(runs []*demoRun) string {
	var span time.Duration
	for _, r := range runs {
		span = max(span, r.took)
	}
	span = span.Truncate(time.Second) + time.Second

	sent, rejected := make([][demoColumns]int, len(runs)), make([][demoColumns]int, len(runs))
	peak := 1
	for i, r := range runs {
		for _, req := range r.requests {
			column := req.Time.Sub(r.start) * demoColumns / span
			sent[i][column]++
			if req.Outcome == mocksrv.Rejected {
				rejected[i][column]++
			}
		}
		peak = max(peak, slices.Max(sent[i][:]))
	}

	var b strings.Builder
	row := func(name, label, drawing string) {
		fmt.Fprintf(&b, "%s%-*s%s\n", demoBold.Width(demoNameWidth).Render(name), demoLabelWidth, label, drawing)
	}
	for i, r := range runs {
		row(r.name, "sent", sparkline(sent[i][:], peak, demoSent))
		row("", "rejected", sparkline(rejected[i][:], peak, demoBad))
		if i < len(runs)-1 {
			b.WriteByte('\n')
		}
	}
	legend := lipgloss.PlaceHorizontal(demoColumns-len("0s")-len(span.String()), lipgloss.Center, fmt.Sprintf("█ = %d requests", peak))
	row("", "", demoFaint.Render("0s"+legend+span.String()))
	return b.String()
}

// sparkline rounds heights up, so that a single request shows.
func sparkline(counts []int, peak int, style lipgloss.Style) string {
	heights := []rune("▁▂▃▄▅▆▇█")
	var b strings.Builder
	for _, n := range counts {
		if n == 0 {
			b.WriteString(demoFaint.Render("·"))
		} else {
			b.WriteString(style.Render(string(heights[(n*len(heights)-1)/peak])))
		}
	}
	return b.String()
}

func demoTable(runs []*demoRun) *table.Table {
	t := table.New().Border(lipgloss.RoundedBorder()).BorderStyle(demoFaint).
		Headers("client", "calls done", "calls failed", "429s", "time").
		StyleFunc(func(row, column int) lipgloss.Style {
			style := lipgloss.NewStyle().Padding(0, 1).Bold(row == table.HeaderRow)
			if column > 0 {
				return style.Align(lipgloss.Right)
			}
			return style
		})
	trouble := func(n int64) string {
		if n == 0 {
			return "0"
		}
		return demoBad.Render(fmt.Sprint(n))
	}
	for _, r := range runs {
		t.Row(r.name, fmt.Sprint(r.done.Load()), trouble(r.failed.Load()), trouble(r.rejected.Load()),
			fmt.Sprintf("%.1fs", r.took.Seconds()))
	}
	return t
}
