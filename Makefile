PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: setup demo test slow lint smoke e2e images windows arm test-all locks audit bench

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "envforge needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/envforge create --tf 2.6

# Compiled first: tests start envforge hundreds of times, perhaps under PYTHONDONTWRITEBYTECODE.
test: setup
	$(BIN)/python -m compileall -q provisioner
	$(BIN)/python -m pytest --numprocesses=2 --dist=worksteal

# The rest of the tests on small packages: kills at every step, waits, pip and exhaustive searches.
slow: setup
	$(BIN)/python -m compileall -q provisioner
	$(BIN)/python -m pytest -m slow --numprocesses=2 --dist=worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One real TensorFlow 2.6 environment and one CPU image; needs the network and, as `images`, an engine.
smoke: setup
	$(BIN)/python -m pytest -m smoke --numprocesses=2 --dist=loadfile

# Every test. Run it after a change to matrices/, templates/ or provisioner/payload/.
test-all:
	.ci/run all

# Real TensorFlow environments; needs the network and the packages in .ci/run.
e2e: setup
	$(BIN)/python -m pytest -m e2e

# Real images; needs a Docker engine and TEST_BASE_IMAGE, which .ci/test-engine.sh supplies.
images: setup
	$(BIN)/python -m pytest -m engine

# Real Windows environments under Wine; needs Debian on x86-64, the network and 15 GB in WINE_DIR.
windows: setup
	.ci/need wine wine64 gcc-mingw-w64-x86-64-win32 bzip2
	$(BIN)/python -m pytest -m wine

# A real aarch64 environment under qemu-user; needs Debian on x86-64, the network and Linux 6.7.
arm: setup
	.ci/need qemu-user-static libc6-arm64-cross libgcc-s1-arm64-cross bzip2
	$(BIN)/python -m pytest -m emulated

# Solves, builds and checks every shipped lock, and rewrites the table in docs/support.md.
locks: setup
	ENVFORGE_CACHE_DIR=$${TMPDIR:-/tmp}/envforge-locks $(BIN)/python -m tools.build_locks --prune $(VERSIONS)

audit: setup
	$(BIN)/python -m tools.audit_wheels $(VERSIONS)

# docs/speed.md explains the figures. The last two take about 6 minutes each, and 9 GB in TMPDIR.
ROUNDS ?= 1
bench: setup
	$(BIN)/python -m compileall -q provisioner
	$(BIN)/python -m benchmarks.limits
	$(BIN)/python -m benchmarks.folders
	$(BIN)/python -m benchmarks.latency
	$(BIN)/python -m benchmarks.locking
	$(BIN)/python -m benchmarks.installs --rounds $(ROUNDS)
	$(BIN)/python -m benchmarks.slow_link
