name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # The tests compare against Debian 12's compilers, tools and kernels.
    container: rust:1-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - name: Install Python and Rust's checkers
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends python3-venv python3-dev
          rustup component add clippy rustfmt
      - uses: actions/cache@v5
        with:
          path: |
            .cache
            target
          key: ${{ hashFiles('Cargo.lock', 'tests/support/*') }}
      - run: .ci/run
