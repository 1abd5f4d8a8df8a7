name: tests

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 6"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      # debootstrap, which makes the stand-in images, needs root.
      - run: sudo env "PATH=$PATH" bash .ci/run

  extended:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: sudo env "PATH=$PATH" FLINKENV_CACHE_MAX_GB=8 bash .ci/run -m extended
