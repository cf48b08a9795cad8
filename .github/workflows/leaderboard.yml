name: Verify submissions

on:
  pull_request:
    paths: ["leaderboard/**"]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      # The toolkit comes from the base branch, so a submission cannot bring its own scorer.
      - uses: actions/checkout@v5
        with: {ref: "${{ github.event.pull_request.base.sha }}", path: base, persist-credentials: false}
      - uses: actions/checkout@v5
        with: {path: proposed, fetch-depth: 2, persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/reasoning-toolkit/data
          key: verify-${{ hashFiles('base/tasks/*.yaml', 'base/metrics/*.yaml') }}
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install ./base
      - name: Rescore every submission, without models
        run: toolkit leaderboard verify --leaderboard proposed/leaderboard --no-models
      # With --strict, a score whose data or model is not at hand fails, though the others verify.
      - name: Rescore the changed submissions in full
        shell: bash
        run: |
          git -C proposed diff -z --name-only --diff-filter=d HEAD^ -- 'leaderboard/*/submission.json' 'leaderboard/*/outputs.jsonl' |
            xargs -0 -r dirname -z | sort -zu | sed -z 's|^|proposed/|' |
            xargs -0 -r toolkit leaderboard verify --strict --leaderboard proposed/leaderboard
      - name: Show the result
        run: toolkit leaderboard show --leaderboard proposed/leaderboard --format markdown >> "$GITHUB_STEP_SUMMARY"
