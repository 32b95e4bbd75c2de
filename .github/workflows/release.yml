# Builds every package for a version tag and attaches them to a draft release. It publishes to no
# registry. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/test.yml

  # Each binary is compiled once, on its own kind of machine, and goes into every kind of package.
  build:
    strategy:
      matrix:
        include:
          # A static binary skips the dynamic loader, and curt starts once for every command.
          # It also needs no C library, so one wheel serves both glibc and musl.
          - target: x86_64-unknown-linux-musl
            runner: ubuntu-24.04
            flags: --compatibility manylinux_2_17 musllinux_1_1
          - target: aarch64-unknown-linux-musl
            runner: ubuntu-24.04-arm
            flags: --compatibility manylinux_2_17 musllinux_1_1
          - target: x86_64-apple-darwin
            runner: macos-15-intel
          - target: aarch64-apple-darwin
            runner: macos-latest
          - target: x86_64-pc-windows-msvc
            runner: windows-latest
            suffix: .exe
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      # Otherwise the binary needs the Visual C++ runtime, which Windows does not come with.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build the binary and its wheel
        run: |
          rustup target add "$TARGET"
          pip install -r packaging/requirements.txt
          maturin build --release --locked --target "$TARGET" --out built/dist ${{ matrix.flags }}
          mkdir -p "built/binaries/$TARGET"
          cp "target/$TARGET/release/curt${{ matrix.suffix }}" "built/binaries/$TARGET"
      - name: Check that the wheel installs, and that the tag is its version
        run: |
          pip install --no-index built/dist/*.whl
          diff <(echo "curt ${GITHUB_REF_NAME#v}") <(curt --version)
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: built
          if-no-files-found: error

  draft:
    needs: [test, build]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: built
          merge-multiple: true
      - name: Pack the archives, the npm packages and the formula
        run: packaging/pack-release built/binaries built/dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - name: Make the draft release
        run: gh release create "$GITHUB_REF_NAME" built/dist/* --draft --verify-tag --title "$GITHUB_REF_NAME" --notes ""
        env:
          GH_TOKEN: ${{ github.token }}
