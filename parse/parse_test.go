package parse_test

import "time"

var now = time.Date(2026, time.November, 10, 12, 7, 30, 0, time.UTC)
