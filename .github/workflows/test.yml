name: Test

on:
  push:
    branches: [main]
  pull_request:
  # The release workflow runs these tests on its tag.
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The tests leave zsh out where it is missing. macOS comes with it.
      - name: Install zsh
        if: runner.os == 'Linux'
        run: sudo apt-get update -qq && sudo apt-get install -y -qq zsh
      - name: Install timeout
        if: runner.os == 'macOS'
        run: brew install coreutils
      - name: Test
        run: cargo test --locked --no-fail-fast
      - name: Lint
        if: ${{ !cancelled() }}
        run: cargo clippy --locked --all-targets -- -D warnings
