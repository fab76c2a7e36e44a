# Every key of version 1. Every later release must read this file as it stands, so do not edit it.
version: 1
preset: github
dialect: draft-12
round_down: true
latency: 40ms
jitter: 20ms
clock_skew: -2s
seed: 7
max_keys: 5000
stream:
  events: 3
  interval: 100ms
accounts:
  - name: acme
    tier: pro
    keys: [key-one, key-two]
policies:
  - name: core
    quota: 100
  - name: exports
    algorithm: token-bucket
    quota: 1000
    window: 1d
    burst: 50
    tiers:
      pro: 20000
    key: [account, route]
    routes:
      - POST /exports/
      - GET /exports/{id}
    except: [/exports/status]
    unit: content-bytes
    weights:
      - route: POST /exports/full
        cost: 10
    reset: next
    status: 503
    hidden: true
    observe_only: true
script:
  - 429
  - status: 503
    body: come back later
    retry_after: 2s
    delay: 1s
    header:
      X-Should-Retry: "true"
  - 200
faults:
  - rate: 0.05
    break: reset
  - after: 1m
    for: 10s
    every: 5m
    status: 502
