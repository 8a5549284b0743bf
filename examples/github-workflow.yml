# Copy to .github/workflows/. The reporter appends its summary to each job's page by itself.
# Neither job keeps a file between runs or compares two machines, so any runner will do.
name: Inference budget

on: pull_request

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # What the app asks of its models, against the committed snapshot. It needs no model.
  calls:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          cache: npm
      - run: npm ci
      - run: npx vitest run calls.test

  # What only a clock can show. The job has its runner to itself.
  race:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    services:
      ollama:
        image: ollama/ollama:0.24.0
        ports: ["11434:11434"]
    steps:
      - uses: actions/checkout@v7
        with:
          # The race needs origin/main and the merge base, and fetches nothing itself.
          fetch-depth: 0
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          cache: npm
      - run: npm ci

      # Name the models that your app calls.
      - name: Pull the models
        run: |
          for model in smollm2:135m all-minilm; do
            curl --fail --silent --show-error --retry 10 --retry-all-errors \
              http://127.0.0.1:11434/api/pull --data "{\"model\": \"$model\", \"stream\": false}"
          done

      - run: npx vitest run race.test
        env:
          INFERENCE_BUDGET_SOURCE: live
