name: ci

on:
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: python:3.11-bookworm # the fixtures fetch Debian 12's packages
      options: --privileged --init # the tests make PID and mount namespaces
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the tests run earlier releases, from git's history
          persist-credentials: false
      - run: .ci/run lint test

  # The test node needs cgroup v1, which GitHub's runners lack. NODE_RUNNER is the label of a runner of your own.
  # The tests run there as root, so it must be a machine that is thrown away after each job.
  test-node:
    if: vars.NODE_RUNNER != '' && !github.event.pull_request.head.repo.fork
    runs-on: ${{ vars.NODE_RUNNER }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the tests run earlier releases, from git's history
          persist-credentials: false
      - run: .ci/run test-node
