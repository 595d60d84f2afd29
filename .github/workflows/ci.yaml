name: ci

on:
  push:
    branches: [main]
  pull_request:
  # New advisories arrive without a commit.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  make:
    strategy:
      fail-fast: false
      matrix:
        target: [test, check-packaging, check-released, audit]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: e2e/go.mod
          cache: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - name: make ${{ matrix.target }}
        env:
          GOAL: ${{ matrix.target }}
        # The lab needs root.
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" make "$GOAL"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: lab-logs-${{ matrix.target }}
          path: target/lab-logs
          if-no-files-found: ignore

  # `make check-image` stands in for the bases. This builds on the real ones, so that a release is not the first to.
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build --build-arg BUILD_PROFILE=dev --tag operator .
      - name: The image prints each CRD
        run: |
          for crd in crds/*.yaml; do
            docker run --rm operator crd "$(basename "$crd" .valkey.io.yaml)" | cmp - "$crd"
          done
