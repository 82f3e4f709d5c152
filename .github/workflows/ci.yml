name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the oldest supported Rust
        run: |
          rust="$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
          rustup toolchain install "$rust" --profile minimal --component clippy,rustfmt
          rustup default "$rust"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            .tools
            target
          key: ${{ runner.os }}-${{ hashFiles('Cargo.*', 'scripts/install-tools', 'acceptance-tests/witnesses/*.txt') }}
      - run: .ci/run
