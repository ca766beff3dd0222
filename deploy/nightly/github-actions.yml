# Copy to .github/workflows in a private copy of this repository that has a GPU runner.
# The runs stay on the runner, in ~/hangdog-nightly; the page and the JUnit file are uploaded.
name: Nightly driver regression

on:
  schedule:
    - cron: "17 21 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: hangdog-nightly

jobs:
  nightly:
    runs-on: [self-hosted, linux, x64]  # add the label of your GPU machine
    timeout-minutes: 600
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install
        run: make install
      - name: Run and compare
        id: night
        env:
          PYTHON: .venv/bin/python
        run: deploy/nightly/night.sh "$HOME/hangdog-nightly" --node "$RUNNER_NAME" --budget 8h
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.night.outcome != 'skipped' }}
        with:
          name: hangdog-nightly
          path: |
            ~/hangdog-nightly/report.html
            ~/hangdog-nightly/junit.xml
