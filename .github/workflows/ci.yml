name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      # The tests start many processes, which need reaping, and Chromium needs shared memory.
      options: --init --shm-size=1g
    steps:
      # The image has neither, and checking out needs both.
      - name: Install git and certificates
        run: apt-get update -qq && apt-get install -qq --yes --no-install-recommends git ca-certificates
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
