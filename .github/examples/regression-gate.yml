# Copy this to .github/workflows/ in your own repository. It expects:
#   requirements.txt       which installs the toolkit
#   models/my-model.yaml   the model under test
#   leaderboard/           with a baseline, from: toolkit submit RUN --name baseline
name: Regression gate

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.11", cache: pip}
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/reasoning-toolkit/data
          key: gate-${{ hashFiles('models/*.yaml') }}
      - run: pip install -r requirements.txt
      - run: >-
          toolkit check --task qqa --model my-model --baseline baseline --tolerance 2
          --junit junit.xml --summary "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: regression-gate
          path: junit.xml
