package sdks_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/headroom/headroom/bench/sdks"
	"github.com/headroom/headroom/mocksrv"
)

func TestRestyShopify(t *testing.T) {
	against(t, mocksrv.Shopify(), func(t *testing.T, server *mocksrv.Server) {
		client := sdks.Resty(server, server.URL).SetHeader("X-Shopify-Access-Token", "token")
		bar{calls: 200, rejections: 2, floor: 80 * time.Second, within: 92 * time.Second}.clear(t, server, func(ctx context.Context, i int) error {
			var created struct{ Product struct{ ID int } }
			resp, err := client.R().SetContext(ctx).SetBody(map[string]int{"position": i}).SetResult(&created).
				Post("/admin/api/2026-01/products.json")
			assert.Equal(t, http.StatusCreated, resp.StatusCode())
			assert.Equal(t, 1, created.Product.ID)
			return err
		})
	})
}

func TestRestyDiscord(t *testing.T) {
	against(t, mocksrv.Discord(), func(t *testing.T, server *mocksrv.Server) {
		client := sdks.Resty(server, server.URL).SetAuthScheme("Bot").SetAuthToken("token")
		bar{calls: 120, rejections: 1, floor: 35 * time.Second, within: 42 * time.Second}.clear(t, server, func(ctx context.Context, i int) error {
			resp, err := client.R().SetContext(ctx).SetBody(map[string]string{"content": "hello"}).
				Post(fmt.Sprintf("/api/v10/channels/%d/messages", 81384788765712384+int64(i%3)))
			assert.Equal(t, http.StatusOK, resp.StatusCode())
			return err
		})
	})
}

func TestRestyBodyIsResent(t *testing.T) {
	against(t, mocksrv.Script(429, 429), func(t *testing.T, server *mocksrv.Server) {
		resp, err := sdks.Resty(server, server.URL).R().SetBody(map[string]int{"n": 1}).Post("/orders")
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, resp.StatusCode())
		require.Len(t, server.Requests(), 3)
		for _, req := range server.Requests() {
			assert.JSONEq(t, `{"n":1}`, string(req.Body))
		}
	})
}
