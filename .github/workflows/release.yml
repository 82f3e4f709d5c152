# Builds, signs and drafts the release of a tag. docs/releasing.md has the steps and the secrets.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/dist check "$GITHUB_REF_NAME"

  test:
    needs: check
    uses: ./.github/workflows/ci.yml

  # Each target is built on its own kind of machine, so that it can be run before it is released.
  build:
    needs: check
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUST_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install protoc and the C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes protobuf-compiler musl-tools
          echo "CC_${RUST_TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Install protoc
        if: runner.os == 'macOS'
        run: brew install protobuf
      - name: Install protoc, and link the C runtime in
        if: runner.os == 'Windows'
        run: |
          choco install --yes protoc
          echo "AWS_LC_SYS_PREBUILT_NASM=1" >>"$GITHUB_ENV"
          echo "RUSTFLAGS=-C target-feature=+crt-static" >>"$GITHUB_ENV"
      - name: Install the Rust that CI tests with
        run: |
          rust="$(tr -d '\r' <Cargo.toml | sed -n 's/^rust-version = "\(.*\)"/\1/p')"
          rustup toolchain install "$rust" --profile minimal --target "$RUST_TARGET"
          rustup default "$rust"
      - name: Build
        run: |
          executable="$(scripts/dist build "$RUST_TARGET")"
          mkdir built
          cp "$executable" built/
      - name: Prove that it needs no shared library
        if: runner.os == 'Linux'
        run: file built/* | grep -E 'statically linked|static-pie linked'
      - uses: opentofu/setup-opentofu@v1
        with:
          tofu_wrapper: false
      - name: Install it, and validate the quick start with it
        run: |
          built/terraform-provider-gpufleet install
          tofu -chdir=examples/quick-start init
          tofu -chdir=examples/quick-start validate
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: built/
          if-no-files-found: error

  # The only job with the key and the right to write. It runs nothing that was built.
  release:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: built
      - name: Pack
        run: |
          for folder in built/*; do
            scripts/dist pack "${folder#built/}" "$folder"/*
          done
          scripts/dist sum
      - name: Sign
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          printenv GPG_PRIVATE_KEY | gpg --batch --import
          scripts/dist sign
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
