# Builds and tries what a release has: a wheel for each version of Python, the sdist and the manual.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash -el {0}

jobs:
  wheel:
    runs-on: ubuntu-latest
    # Its C and C++ libraries set the oldest system that the wheels run on.
    container: debian:12
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    steps:
      - run: apt-get update && apt-get install -y git curl bzip2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: python=${{ matrix.python }} pip
      - run: |
          root=$PWD
          source scripts/setup.sh
          require_packages "${build_packages[@]}"
          require_extras
          python -m pip install -r scripts/requirements.txt
          tests/package/wheel.sh "$(command -v python)"
          scripts/build_wheel.sh "$(command -v python)" dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.python }}
          path: dist

  source:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git
      - uses: actions/checkout@v4
      - run: |
          git config --global --add safe.directory '*'
          ./run python -m build --sdist
          tests/package/source.sh dist/plait-*.tar.gz
          tests/package/source.sh "git+file://$PWD"
          ./run docs build
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: build/site
