name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: Node ${{ matrix.node }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: [20, 22, 24]
        # macos-latest is Apple silicon. These are the other processor of each system.
        include:
          - { os: ubuntu-24.04-arm, node: 22 }
          - { os: macos-15-intel, node: 22 }
          - { os: windows-11-arm, node: 22 }
    defaults:
      run:
        shell: bash
    steps:
      # Fixtures are compared byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          # One test installs from this repository, which a shallow clone may not allow.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      # Where CI is set, the tests run on machine code as well as WebAssembly, and fail if it cannot start.
      - run: npm test
      - name: Install the package in every way, and bundle it
        run: TENSORLOOM_NODES="$(node -p process.execPath)" npx vitest run --project integration package.test

  musl:
    name: Node 22 on Alpine Linux
    runs-on: ubuntu-latest
    container: node:22-alpine
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - run: node dist/cli/main.js doctor
      - run: npx vitest run --project unit backends/ compiler/ differential/

  browser:
    name: Chrome on ubuntu-latest
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: npm ci
      - run: TENSORLOOM_CHROMIUM="$(command -v google-chrome)" npx vitest run --project integration browser.test playground.test
