name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  dev:
    name: ./dev ${{ matrix.command }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        command: [test, lint, demo, sanitize address, sanitize thread, simd, aarch64, package]
    steps: &steps
      # Without git, the checkout would be an archive, and `./dev package` installs from the repository.
      - run: apt-get -qq update && apt-get -qq install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.command == 'package'
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ./dev ${{ matrix.command }}

  long:
    name: ./dev ${{ matrix.command }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        command: [fuzz, stress]
    steps: *steps
