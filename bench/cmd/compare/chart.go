package main

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"strconv"
	"strings"

	"golang.org/x/image/font"
	"gonum.org/v1/plot"
	plotfont "gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The chart's measures. It has a column for each client, with rejections growing to the left of an
// axis and pace to the right.
const (
	margin      vg.Length = 20
	labelWidth  vg.Length = 150
	columnWidth vg.Length = 134
	axisOffset  vg.Length = 70
	rejectedBar vg.Length = 40
	paceBar     vg.Length = 56
	rowHeight   vg.Length = 18
	barHeight   vg.Length = 12
	headHeight  vg.Length = 104
	footHeight  vg.Length = 70
)

// The chart brings its own background, so that it reads the same on light and dark pages.
var (
	card      = color.RGBA{0x15, 0x1b, 0x23, 0xff}
	highlight = color.RGBA{0x1f, 0x29, 0x37, 0xff}
	rule      = color.RGBA{0x3d, 0x44, 0x4d, 0xff}
	bright    = color.RGBA{0xf0, 0xf6, 0xfc, 0xff}
	muted     = color.RGBA{0x9d, 0xa7, 0xb3, 0xff}
	orange    = color.RGBA{0xff, 0x8f, 0x5a, 0xff}
	teal      = color.RGBA{0x4f, 0xd1, 0xc5, 0xff}
)

// chart draws the report as SVG.
func (r report) chart() ([]byte, error) {
	groups, most := 0, 1
	for i, row := range r.rows {
		if r.opensGroup(i) {
			groups++
		}
		for _, o := range row.outcomes {
			most = max(most, o.rejected)
		}
	}
	width := 2*margin + labelWidth + columnWidth*vg.Length(len(r.clients))
	height := headHeight + rowHeight*vg.Length(len(r.rows)+groups) + footHeight
	svg := vgsvg.New(width, height)
	s := sheet{draw.New(svg)}
	s.box(rule, 0, 0, width, height, 10)
	s.box(card, 0.75, 0.75, width-1.5, height-1.5, 9.25)
	s.box(highlight, column(0), 58, columnWidth, height-58-24, 6)

	s.write(bold(15, bright), margin, 26, "The same jobs, against rate-limited servers")
	s.legend(margin, 45)
	for i, c := range r.clients {
		s.write(centred(bold(11, bright)), column(i)+columnWidth/2, 72, c.name)
		s.write(centred(plain(8.5, muted)), column(i)+columnWidth/2, 86, c.tag)
	}

	y := headHeight
	for i, row := range r.rows {
		if r.opensGroup(i) {
			s.write(bold(7.5, muted), margin, y, strings.ToUpper(row.group))
			y += rowHeight
		}
		s.write(plain(9.5, bright), margin, y, row.name)
		for j, o := range row.outcomes {
			s.bars(column(j)+axisOffset, y, o, most)
		}
		y += rowHeight
	}

	s.box(rule, margin, y-4, width-2*margin, 0.75, 0)
	s.write(bold(9.5, bright), margin, y+10, "Total rejected, mean pace")
	s.write(plain(9.5, bright), margin, y+10+rowHeight, "Calls failed, time added per call")
	for i := range r.clients {
		axis, total := column(i)+axisOffset, r.total(i)
		s.write(right(bold(11, orange)), axis-5, y+10, strconv.Itoa(total.rejected))
		s.write(bold(11, teal), axis+5, y+10, total.paceText())
		s.write(right(plain(9.5, bright)), axis-5, y+10+rowHeight, strconv.Itoa(total.failed))
		s.write(plain(9.5, bright), axis+5, y+10+rowHeight, microseconds(r.overheads[i]))
	}
	s.write(plain(8, muted), margin, height-13, fmt.Sprintf(
		"Each job runs from %d goroutines, and repeats its failed calls. To reproduce, in bench/: go run ./cmd/compare", workers))

	var out bytes.Buffer
	if _, err := svg.WriteTo(&out); err != nil {
		return nil, err
	}
	// Few readers have Liberation Sans, and these have the same widths.
	return bytes.ReplaceAll(out.Bytes(), []byte("Liberation Sans;"), []byte("Liberation Sans,Arial,Helvetica,sans-serif;")), nil
}

func (r report) opensGroup(i int) bool { return i == 0 || r.rows[i].group != r.rows[i-1].group }

func column(i int) vg.Length { return margin + labelWidth + columnWidth*vg.Length(i) }

// A sheet is a canvas measured from its top left.
type sheet struct{ draw.Canvas }

func (s sheet) legend(x, y vg.Length) {
	style := plain(9.5, muted)
	for _, entry := range []struct {
		fill color.Color
		text string
	}{
		{orange, "Requests rejected: fewer is better"},
		{teal, "Pace, the best possible time over the time taken: higher is better"},
	} {
		s.box(entry.fill, x, y-4, 8, 8, 2)
		s.write(style, x+13, y, entry.text)
		x += style.Width(entry.text) + 32
	}
}

func (s sheet) bars(axis, y vg.Length, o outcome, most int) {
	count, length := plain(9, muted), vg.Length(0)
	if o.rejected > 0 {
		count, length = bold(9, orange), max(1, rejectedBar*vg.Length(o.rejected)/vg.Length(most))
		s.box(orange, axis-1-length, y-barHeight/2, length, barHeight, 2)
	}
	s.write(right(count), axis-5-length, y, strconv.Itoa(o.rejected))

	length = paceBar * vg.Length(o.pace)
	s.box(rule, axis+1, y-barHeight/2, paceBar, barHeight, 2)
	s.box(teal, axis+1, y-barHeight/2, length, barHeight, 2)
	if label := bold(8.5, card); label.Width(o.paceText())+6 < length {
		s.write(label, axis+5, y, o.paceText())
	} else {
		s.write(bold(8.5, bright), axis+5+length, y, o.paceText())
	}
}

// box fills a rectangle with rounded corners.
func (s sheet) box(fill color.Color, x, y, width, height, radius vg.Length) {
	radius = min(radius, width/2, height/2)
	left, right := x+radius, x+width-radius
	top, bottom := s.Max.Y-y-radius, s.Max.Y-y-height+radius
	var path vg.Path
	path.Move(vg.Point{X: right + radius, Y: top})
	for i, centre := range []vg.Point{{X: right, Y: top}, {X: left, Y: top}, {X: left, Y: bottom}, {X: right, Y: bottom}} {
		path.Arc(centre, radius, float64(i)*math.Pi/2, math.Pi/2)
	}
	path.Close()
	s.SetColor(fill)
	s.Fill(path)
}

// write sets a line of text whose capitals are centred on y.
func (s sheet) write(style text.Style, x, y vg.Length, line string) {
	face := plotfont.DefaultCache.Lookup(style.Font, style.Font.Size)
	s.SetColor(style.Color)
	s.FillString(face, vg.Point{X: x + vg.Length(style.XAlign)*style.Width(line), Y: s.Max.Y - y - 0.35*style.Font.Size}, line)
}

func plain(size vg.Length, c color.Color) text.Style {
	return text.Style{Color: c, Font: plotfont.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

func bold(size vg.Length, c color.Color) text.Style {
	style := plain(size, c)
	style.Font.Weight = font.WeightBold
	return style
}

func centred(style text.Style) text.Style {
	style.XAlign = text.XCenter
	return style
}

func right(style text.Style) text.Style {
	style.XAlign = text.XRight
	return style
}
