package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// This file writes the figures of calc and inspect. Rates round down and waits round up, so that
// whoever copies one stays within the limit.

const calendarDay = 24 * time.Hour

func showCount(n float64) string { return humanize.Commaf(n) }

// showFigure keeps the whole part and at least four significant digits.
func showFigure(n float64) string {
	if n <= 0 {
		return "0"
	}
	scale := math.Pow10(max(0, 3-int(math.Floor(math.Log10(n)))))
	const slack = 1e-6 // Without it, a quotient just short of 100 would be written 99.99.
	return showCount(math.Floor(n*scale+slack) / scale)
}

// showRate gives a rate by the second, and also by the shortest period in which it reaches one.
func showRate(perSecond float64, unit string) string {
	text := showFigure(perSecond) + " " + unit + "/s"
	switch {
	case perSecond >= 1, perSecond == 0:
		return text
	case perSecond*60 >= 1:
		return fmt.Sprintf("%s (%s/min)", text, showFigure(perSecond*60))
	case perSecond*3600 >= 1:
		return fmt.Sprintf("%s (%s/h)", text, showFigure(perSecond*3600))
	}
	return fmt.Sprintf("%s (%s/day)", text, showFigure(perSecond*calendarDay.Seconds()))
}

// showSpan writes such as "600ms", "1m 30s" and "2d 4h".
func showSpan(d time.Duration) string {
	step := time.Millisecond
	switch {
	case d < time.Millisecond:
		return d.String()
	case d < time.Second:
		step = time.Microsecond
	}
	d = (d + step - 1).Truncate(step)
	if d < time.Minute {
		return d.String()
	}
	var parts []string
	for _, unit := range []struct {
		size time.Duration
		mark string
	}{{calendarDay, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			parts = append(parts, strconv.FormatInt(int64(d/unit.size), 10)+unit.mark)
			d %= unit.size
		}
	}
	if d > 0 {
		parts = append(parts, d.String())
	}
	return strings.Join(parts, " ")
}
