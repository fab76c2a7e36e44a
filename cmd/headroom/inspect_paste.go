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
	errNoHeaders    = errors.New("found no HTTP status line or headers in the input; give it the output of curl -i, -I or -v, or lines such as 'Retry-After: 30'")
	errHeadTooLarge = errors.New("the headers, or one line before them, are longer than 1 MiB")

	statusLine = regexp.MustCompile(`(?i)^(?:HTTP/\d(?:\.\d)?|:status:)\s+([1-9]\d\d)(?:\s|$)`)
	// curl's progress meter and bar end with no newline, so the next line of output is joined to
	// them. --trace-time starts each line with a time.
	curlNoise = regexp.MustCompile(`^(?:[\d .kMGT]+(?: +(?:--:--:--|\d+:\d\d:\d\d)){3} +[\d.]+[kMGT]?|#+ +[\d.]+%| *[#=O-]*#[=O-][#=O -]*)?` +
		`(?:\d\d:\d\d:\d\d\.\d{6} (?:\[[\dx]+-[\dx]+\] )?)?`)
	// With no status line, only a name like these tells headers from "curl: (7) Failed to connect".
	headerLikeName = regexp.MustCompile(`(?i)-|^(?:ratelimit|date|server|age|etag|vary|location|connection)$`)
)

// readPaste finds the last response in what people paste. It stops at that response's body, which
// may be endless.
func readPaste(r io.Reader) (responseHead, error) {
	// PowerShell saves UTF-16, with a byte-order mark.
	lines := bufio.NewScanner(transform.NewReader(io.LimitReader(r, maxPasteBytes), unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxHeadBytes)
	lines.Split(scanAnyLine)
	var p paste
	for !p.done && lines.Scan() {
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
	case !p.isResponse:
		return responseHead{}, errNoHeaders
	}
	return p.responseHead, nil
}

// scanAnyLine splits at LF, CRLF, a lone CR, and the CR CR LF of text converted twice.
func scanAnyLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	if end < 0 {
		return bufio.ScanLines(data, atEOF)
	}
	rest := bytes.TrimLeft(data[end:min(len(data), end+3)], "\r")
	switch {
	case len(rest) == 0 && len(data) < end+3 && !atEOF:
		return 0, nil, nil
	case len(rest) > 0 && rest[0] == '\n':
		return min(len(data), end+3) - len(rest) + 1, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// A paste is the state of readPaste.
type paste struct {
	pastedBlock
	verbose bool // the input is from curl -v, so only lines marked "<" count
	done    bool
}

// A pastedBlock is one response among those pasted.
type pastedBlock struct {
	responseHead
	isResponse   bool
	lines, size  int
	blanks       int  // blank lines since the last line of text
	doubleSpaced bool // a blank line follows each line, so it takes two to end the headers
	ended        bool
	last         string // the name of the latest header, which a folded line continues
	indent       int
}

func (p *paste) add(line string) {
	if strings.Contains(line, "\x1b") {
		line = ansi.Strip(line) // curl prints names in bold on a terminal.
	}
	line = strings.ReplaceAll(line, "\u00a0", " ") // Web pages and chats put these for spaces.
	if noise := curlNoise.FindString(line); noise != "" {
		if line = line[len(noise):]; strings.TrimSpace(line) == "" {
			return
		}
	}
	switch text := strings.TrimSpace(line); {
	case strings.HasPrefix(text, "< "), text == "<":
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

func (p *paste) addBlank() {
	p.blanks++
	switch {
	case !p.isResponse:
		p.pastedBlock = pastedBlock{}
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

func (p *paste) enterBody() { p.ended, p.done = true, !p.mayGoOn() }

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
