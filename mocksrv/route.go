package mocksrv

import (
	"net/http"
	"strings"
)

// A route matches requests by method and path. Unlike the patterns of http.ServeMux,
// routes may overlap, and never redirect.
type route struct {
	text     string
	method   string
	segments []string
	subtree  bool
}

const anySegment = "{}"

func parseRoute(text string) (route, bool) {
	r := route{text: text}
	fields := strings.Fields(text)
	if len(fields) == 2 && isToken(fields[0]) {
		r.method, fields = strings.ToUpper(fields[0]), fields[1:]
	}
	if len(fields) != 1 || fields[0][0] != '/' {
		return r, false
	}
	segments := strings.Split(fields[0][1:], "/")
	for i, s := range segments {
		wild := strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}")
		rest := s == "" || wild && strings.HasSuffix(s, "...}")
		switch {
		case rest && i == len(segments)-1:
			r.subtree = true
		case rest, !wild && strings.ContainsAny(s, "{}*?"):
			return r, false
		case wild:
			r.segments = append(r.segments, anySegment)
		default:
			r.segments = append(r.segments, s)
		}
	}
	return r, true
}

func (r *route) matches(method, path string) bool {
	if r.method != "" && r.method != method && (r.method != http.MethodGet || method != http.MethodHead) {
		return false
	}
	rest, more := strings.TrimPrefix(path, "/"), true
	for _, want := range r.segments {
		var got string
		got, rest, more = strings.Cut(rest, "/")
		if got == "" || want != anySegment && want != got {
			return false
		}
	}
	return more == r.subtree
}

type routes []route

// parseRoutes takes routes that have passed validation.
func parseRoutes(texts []string) routes {
	rs := make(routes, len(texts))
	for i, text := range texts {
		rs[i], _ = parseRoute(text)
	}
	return rs
}

// find returns the index of the first route that matches, or -1.
func (rs routes) find(method, path string) int {
	for i := range rs {
		if rs[i].matches(method, path) {
			return i
		}
	}
	return -1
}
