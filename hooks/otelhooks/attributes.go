package otelhooks

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.26.0"

	"github.com/headroom/headroom/hooks"
	"github.com/headroom/headroom/hooks/internal/plain"
)

// other is the conventions' value for whatever falls outside a known set.
const other = "_OTHER"

const (
	policyKey     = attribute.Key("headroom.policy")
	unitKey       = attribute.Key("headroom.unit")
	waitReasonKey = attribute.Key("headroom.wait.reason")
	endReasonKey  = attribute.Key("headroom.reason")
)

// A server is a host as the conventions split it. The port is zero when the URL named none: events
// do not carry the scheme that would imply one.
type server struct {
	address string
	port    int
}

func serverOf(host string) server {
	u := url.URL{Host: host}
	port, _ := strconv.Atoi(u.Port())
	return server{plain.Text(strings.ToLower(u.Hostname())), port}
}

func (s server) appendTo(attrs []attribute.KeyValue) []attribute.KeyValue {
	attrs = append(attrs, semconv.ServerAddress(s.address))
	if s.port != 0 {
		attrs = append(attrs, semconv.ServerPort(s.port))
	}
	return attrs
}

// A quota is what the budgets of different tenants have in common.
type quota struct{ policy, unit string }

func quotaOf(b hooks.Budget) quota { return quota{plain.Text(b.Policy), plain.Text(b.Unit)} }

func (q quota) appendTo(attrs []attribute.KeyValue) []attribute.KeyValue {
	if q.policy != "" {
		attrs = append(attrs, policyKey.String(q.policy))
	}
	if q.unit != "" {
		attrs = append(attrs, unitKey.String(q.unit))
	}
	return attrs
}

// methods are the request methods that are reported by name.
type methods []string

func conventionalMethods() methods {
	return methods{
		http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodHead, http.MethodOptions, http.MethodConnect, http.MethodTrace, "QUERY",
	}
}

func (known methods) name(method string) string {
	method = cmp.Or(method, http.MethodGet)
	if slices.Contains(known, method) {
		return method
	}
	return other
}

// appendOutcome follows the conventions for clients, where a 4xx or 5xx is an error named by its code.
func appendOutcome(attrs []attribute.KeyValue, status int, failure string) []attribute.KeyValue {
	if status != 0 {
		attrs = append(attrs, semconv.HTTPResponseStatusCode(status))
	}
	if status >= http.StatusBadRequest {
		failure = strconv.Itoa(status)
	}
	if failure != "" {
		attrs = append(attrs, semconv.ErrorTypeKey.String(failure))
	}
	return attrs
}
