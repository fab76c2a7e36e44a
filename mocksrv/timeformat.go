package mocksrv

import (
	"net/http"
	"time"
)

// A timeFormat appends an instant as a field's value.
type timeFormat func(*exchange, []byte, instant) []byte

// round returns d in units, rounded the way the Config says.
func (x *exchange) round(d, unit time.Duration) int64 {
	if !x.server.cfg.RoundDown {
		d += unit - 1
	}
	return int64(max(0, d) / unit)
}

func (x *exchange) secondsUntil(t instant) int64 { return x.round(t-x.now, time.Second) }
func (x *exchange) millisUntil(t instant) int64  { return x.round(t-x.now, time.Millisecond) }

func delta(x *exchange, b []byte, t instant) []byte { return appendInt(b, x.secondsUntil(t)) }
func epoch(x *exchange, b []byte, t instant) []byte { return appendInt(b, x.round(t, time.Second)) }

func epochMillis(x *exchange, b []byte, t instant) []byte {
	return appendInt(b, x.round(t, time.Millisecond))
}

func decimalDelta(x *exchange, b []byte, t instant) []byte {
	return appendThousandths(b, x.millisUntil(t))
}

func decimalEpoch(x *exchange, b []byte, t instant) []byte {
	return appendThousandths(b, x.round(t, time.Millisecond))
}

func goDuration(x *exchange, b []byte, t instant) []byte {
	return append(b, (time.Duration(x.millisUntil(t)) * time.Millisecond).String()...)
}

func rfc3339(x *exchange, b []byte, t instant) []byte {
	return time.Unix(x.round(t, time.Second), 0).UTC().AppendFormat(b, time.RFC3339)
}

func imfDate(x *exchange, b []byte, t instant) []byte {
	return time.Unix(x.round(t, time.Second), 0).UTC().AppendFormat(b, http.TimeFormat)
}

func appendThousandths(b []byte, n int64) []byte {
	return append(appendInt(b, n/1000), '.', byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
}
