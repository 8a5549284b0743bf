# Copy to .github/workflows/. The reporter appends its summary to the run's page by itself.
name: Inference budget

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  MODEL: smollm2:135m

jobs:
  budget:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    services:
      ollama:
        image: ollama/ollama:0.24.0
        ports: ["11434:11434"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - run: npm ci

      - name: Pull the model
        run: |
          curl --fail --silent --show-error --retry 10 --retry-all-errors \
            http://127.0.0.1:11434/api/pull --data "{\"model\": \"$MODEL\", \"stream\": false}"

      # Only toMatchPerfBaseline needs the two cache steps: request snapshots are committed.
      - name: Restore the baselines' history
        uses: actions/cache/restore@v4
        with:
          path: test/__baselines__
          key: baselines-${{ github.run_id }}
          restore-keys: baselines-

      - name: Test
        run: npx vitest run
        env:
          INFERENCE_BUDGET_UPDATE: ${{ github.event_name == 'push' && 'append' || '' }}

      - name: Keep the baselines' history
        if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/cache/save@v4
        with:
          path: test/__baselines__
          key: baselines-${{ github.run_id }}
