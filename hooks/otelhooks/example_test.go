package otelhooks_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/hooks/otelhooks"
	"github.com/headroom/headroom/mocksrv"
)

func Example() {
	api, err := mocksrv.New(mocksrv.Limit(100, time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	reader := sdkmetric.NewManualReader()
	telemetry, err := otelhooks.New(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	if err != nil {
		log.Fatal(err)
	}
	transport := headroom.NewTransport(api, headroom.WithHooks(telemetry.Hooks()))
	telemetry.Observe(transport.Budgets)

	resp, err := (&http.Client{Transport: transport}).Get("https://api.example.com/orders")
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()

	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		log.Fatal(err)
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if m.Name == "headroom.quota.remaining" {
			fmt.Println(m.Data.(metricdata.Gauge[float64]).DataPoints[0].Value, "left")
		}
	}
	// Output: 99 left
}
