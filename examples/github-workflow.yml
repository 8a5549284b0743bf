# Copy to .github/workflows/. The reporter appends its summary to each job's page by itself.
# No job keeps a file between runs or compares two machines, so any runner will do.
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

  # Shows reviewers the growth that the pull request accepted with -u. It runs no test.
  cost:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          # diff needs the merge base, and fetches nothing itself.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 24
          cache: npm
      - run: npm ci

      # Add --per-month with your number of runs, and --fail-above 20% to fail on large growth.
      - name: Compare the call snapshots
        run: npx --no inference-budget diff "origin/$GITHUB_BASE_REF" --markdown "$RUNNER_TEMP/diff.md"

      - name: Report the changes
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          # A fork's token cannot write, so there the job summary is the only report.
          MAY_COMMENT: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
        run: |
          cd "$RUNNER_TEMP"
          [ -f diff.md ] || exit 0
          # The report has a table only if something changed.
          changed=false
          if grep -q '^|' diff.md; then
            changed=true
            cat diff.md >> "$GITHUB_STEP_SUMMARY"
          fi
          [ "$MAY_COMMENT" = true ] || exit 0

          marker='<!-- inference-budget diff -->'
          { echo "$marker"; echo; cat diff.md; } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          ids=$(gh api --paginate "$issues/$PULL_REQUEST/comments" \
            --jq ".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))) | .id")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
          elif [ "$changed" = true ]; then
            gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field body=@comment.md
          fi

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
