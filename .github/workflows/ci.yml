name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", command: bash .ci/run}
          - {python: "3.14", command: make test}
          - {python: "3.11", command: make test-oldest}
          - {python: "3.12", command: make check-install}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.command }}

  readme:
    runs-on: ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {system: windows-latest, python: "3.11"}
          - {system: windows-latest, python: "3.14"}
          - {system: macos-latest, python: "3.13"}
          - {system: macos-15-intel, python: "3.12"}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -e ".[dev]"
      - run: python -m backtester init my-study
      - run: python -m backtester run my-study/sp500_monthly.yaml
      - run: python -m pytest -n auto
