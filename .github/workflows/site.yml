name: Publish the leaderboard

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency: pages

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-python@v6
        with: {python-version: "3.11"}
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/reasoning-toolkit
          key: site-${{ hashFiles('tasks/*.yaml', 'metrics/*.yaml', 'leaderboard/**') }}
          restore-keys: site-
      - run: pip install torch --index-url https://download.pytorch.org/whl/cpu
      - run: pip install .
      # It fetches the data and the linked outputs, which `build` never does. A mismatch stops the publication.
      - run: toolkit leaderboard verify
      - run: toolkit leaderboard build --out site --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-pages-artifact@v4
        with: {path: site}

  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
