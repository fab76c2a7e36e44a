package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxPasteBytes = 4 << 20
	maxHeadBytes  = 1 << 20
	// maxTrailingLines bounds the search for headers that a stray blank line has cut off.
	maxTrailingLines = 200
)

var (
	errNoHeaders    = errors.New("found no HTTP status line, headers or known body in the input; give it the output of curl -i, -I or -v, or lines such as 'Retry-After: 30'")
	errHeadTooLarge = errors.New("the headers, or one line before them, are longer than 1 MiB")

	statusLine = regexp.MustCompile(`(?i)^(?:HTTP/\d(?:\.\d)?|:status:)\s+([1-9]\d\d)(?:\s|$)`)
	// curl's progress meter and bar end with no newline, so the next line of output is joined to
	// them. --trace-time starts each line with a time.
	curlNoise = regexp.MustCompile(`^(?:[\d .kMGT]+(?: +(?:--:--:--|\d+:\d\d:\d\d)){3} +[\d.]+[kMGT]?|#+ +[\d.]+%| *[#=O-]*#[=O-][#=O -]*)?` +
		`(?:\d\d:\d\d:\d\d\.\d{6} (?:\[[\dx]+-[\dx]+\] )?)?`)
	// Logs, pagers and chats spell a colour code's escape character out, or drop it.
	spelledColour = regexp.MustCompile(`(?:\^\[|\\e|\\033|\\x1[bB]|\\u001[bB]|ESC|␛|\x{FFFD})\[[\d;]*[mK]|\[\d[\d;]*m`)
	// With no status line, only a name like these tells headers from "curl: (7) Failed to connect".
	headerLikeName = regexp.MustCompile(`(?i)-|^(?:ratelimit|date|server|age|etag|vary|location|connection)$`)
)

// readPaste finds the last response in what people paste. A body alone counts as one.
func readPaste(r io.Reader) (responseHead, error) {
	// PowerShell saves UTF-16, with a byte-order mark.
	lines := bufio.NewScanner(transform.NewReader(io.LimitReader(r, maxPasteBytes), unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxHeadBytes)
	lines.Split(scanAnyLine)
	var p paste
	for (!p.inLastBody || !p.rest.full) && lines.Scan() {
		p.add(lines.Text())
		if p.size > maxHeadBytes {
			return responseHead{}, errHeadTooLarge
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong) && !p.ended:
		return responseHead{}, errHeadTooLarge
	case err != nil && !errors.Is(err, bufio.ErrTooLong):
		return responseHead{}, err
	case !p.isResponse && len(p.rest.text) == 0:
		return responseHead{}, errNoHeaders
	}
	p.body = firstValue(p.rest.text)
	return p.responseHead, nil
}

// scanAnyLine splits at LF, CRLF, a lone CR, and the CR CR LF of text converted twice. Each line
// keeps its end.
func scanAnyLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	// A long line is searched again after each read, so the search must be a fast one.
	line, _, _ = bytes.Cut(data, []byte("\n"))
	line, _, _ = bytes.Cut(line, []byte("\r"))
	end := len(line)
	if end == len(data) {
		return bufio.ScanLines(data, atEOF)
	}
	rest := bytes.TrimLeft(data[end:min(len(data), end+3)], "\r")
	switch {
	case len(rest) == 0 && len(data) < end+3 && !atEOF:
		return 0, nil, nil
	case len(rest) > 0 && rest[0] == '\n':
		end = min(len(data), end+3) - len(rest)
	}
	return end + 1, data[:end+1], nil
}

// A paste is the state of readPaste.
type paste struct {
	pastedBlock
	verbose    bool // the input is from curl -v, so only lines marked "<" count
	inLastBody bool // no further response can follow
	afterCR    bool // the line before ended in a lone CR
}

// A pastedBlock is one response among those pasted.
type pastedBlock struct {
	responseHead
	rest         pastedBody
	isResponse   bool
	lines, size  int
	blanks       int  // blank lines since the last line of text
	doubleSpaced bool // a blank line follows each line, so it takes two to end the headers
	ended        bool
	last         string // the name of the latest header, which a folded line continues
	indent       int
}

func (p *paste) add(raw string) {
	afterCR := p.afterCR
	p.afterCR = strings.HasSuffix(raw, "\r")
	raw = strings.TrimRight(raw, "\r\n")
	line := withoutColour(raw)
	if afterCR && line == "" && raw != "" {
		return // A tool that colours whole lines puts its last code between the CR and the LF.
	}
	line = strings.ReplaceAll(line, "\u00a0", " ") // Web pages and chats put these for spaces.
	if noise := curlNoise.FindString(line); noise != "" {
		line = line[len(noise):]
		if strings.TrimSpace(line) == "" {
			return
		}
	}
	text := strings.TrimSpace(line)
	marked := strings.HasPrefix(text, "< ") || text == "<"
	if !marked && (p.ended || len(p.rest.text) > 0 || !p.verbose && opensDocument(text)) {
		p.rest.add(line, p.status)
	}
	switch {
	case p.inLastBody:
	case marked:
		if !p.verbose && p.ended && p.isResponse {
			p.addText(text) // It is part of a body.
			return
		}
		p.verbose = true
		if text == "<" {
			p.ended = true
		} else {
			p.addText(text[2:])
		}
	case p.verbose:
	case text == "":
		p.addBlank()
	default:
		p.addText(line)
	}
}

// withoutColour removes terminal codes, such as the bold in which curl prints a header's name.
func withoutColour(line string) string {
	if strings.Contains(line, "\x1b") {
		line = ansi.Strip(line)
	}
	if strings.Contains(line, "[") {
		line = spelledColour.ReplaceAllString(line, "")
	}
	return line
}

func (p *paste) addBlank() {
	p.blanks++
	switch {
	case !p.isResponse:
		p.pastedBlock = pastedBlock{rest: p.rest}
	case p.trailing != nil:
		p.enterBody()
	case p.lines == 1 && p.blanks == 1:
		p.doubleSpaced = true
	case !p.doubleSpaced || p.blanks > 1:
		p.ended = true
	}
}

func (p *paste) addText(line string) {
	text := strings.TrimSpace(line)
	indent := strings.Index(line, text)
	afterBlank := p.blanks > 0
	p.blanks = 0
	if m := statusLine.FindStringSubmatch(text); m != nil && (p.trailing == nil || p.mayGoOn()) {
		p.pastedBlock = pastedBlock{isResponse: true, lines: 1}
		p.status, _ = strconv.Atoi(m[1])
		return
	}
	name, value, isHeader := cutHeaderLine(text)
	switch {
	case p.ended && isHeader && p.lines < maxTrailingLines:
		p.trailing = withHeaderLine(p.trailing, name, value)
		p.lines++
	case p.ended, !isHeader && afterBlank && len(p.header) > 0 && p.isResponse:
		p.enterBody()
	case isHeader:
		p.rest = pastedBody{} // What came before was no body.
		p.header = withHeaderLine(p.header, name, value)
		p.isResponse = p.isResponse || headerLikeName.MatchString(name)
		p.last, p.indent = name, indent
		p.lines++
		p.size += len(text)
	case p.last != "" && indent > p.indent:
		values := p.header.Values(p.last)
		values[len(values)-1] += " " + text
		// Each fold copies the value, so each is charged for all of it.
		p.size += len(values[len(values)-1])
	}
}

// mayGoOn reports whether another response may follow this one's body. Otherwise a status line in
// the body is only text.
func (p *paste) mayGoOn() bool {
	return p.verbose || p.status/100 == 3 && p.status != http.StatusNotModified
}

func (p *paste) enterBody() { p.ended, p.inLastBody = true, !p.mayGoOn() }

func withHeaderLine(h http.Header, name, value string) http.Header {
	if h == nil {
		h = http.Header{}
	}
	h.Add(name, value)
	return h
}

func cutHeaderLine(line string) (name, value string, ok bool) {
	name, value, ok = strings.Cut(line, ":")
	name = strings.TrimSpace(name)
	return name, strings.TrimSpace(value), ok && httpguts.ValidHeaderFieldName(name)
}
