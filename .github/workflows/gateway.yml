# The contract and real-gateway suites, on the official images of the oldest and newest supported APISIX.
name: gateway

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  gateway:
    name: APISIX ${{ matrix.apisix }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        apisix: [3.9.1, 3.18.0]
    env:
      APISIX_VERSION: ${{ matrix.apisix }}
      COMPOSE_FILE: test/gateway/compose.yaml
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 20
          cache: npm
      - run: npm ci
      - name: Start the gateway
        run: |
          docker compose up --detach
          cat test/gateway/gateway.env >> "$GITHUB_ENV"
      - name: Wait for both nodes
        run: |
          patiently=(--silent --show-error --max-time 5 --retry 60 --retry-delay 1 --retry-all-errors)
          curl "${patiently[@]}" --fail --header "X-API-KEY: $APISIX_ADMIN_KEY" "$APISIX_ADMIN_URL/apisix/admin/routes"
          curl "${patiently[@]}" "$APISIX_DATA_PLANE_URL"
      - run: npm run build
      - run: npx vitest run test/contract test/gateway
      - name: Show the gateway's log
        if: failure()
        run: docker compose logs
