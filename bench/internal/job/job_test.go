package job_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/headroom/headroom/bench/internal/job"
)

func TestRunCountsEveryOutcome(t *testing.T) {
	var served atomic.Int64
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if served.Add(1) > 7 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer srv.Close()

	wire := job.NewWire()
	result := job.Run(t.Context(), 10, 3, job.Get(&http.Client{Transport: wire}, srv.URL))

	assert.Equal(t, 7, result.Done)
	assert.Equal(t, 3, result.Failed)
	assert.ErrorContains(t, result.Err, "429")
	assert.Equal(t, 10, wire.Sent())
	assert.Equal(t, 3, wire.Rejected())
}
