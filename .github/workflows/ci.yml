name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/pip
            ~/.cache/huggingface
          key: ci-${{ hashFiles('pyproject.toml', 'models/*.yaml') }}
      - run: .ci/run
