# Each target sets up what it needs. A fresh machine needs only Python 3.11 to 3.14 and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

.PHONY: demo test test-bounds test-oldest lint format constraints clean

demo: $(VENV)/.run
	$(BIN)/driftrec demo $(ARGS)

test: $(VENV)/.dev
	@sh .ci/system-packages
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

# Runs the engine's tests with every array index checked. It leaves out those that compile more models.
test-bounds: $(VENV)/.dev
	NUMBA_BOUNDSCHECK=1 nice -n 19 $(BIN)/python -m pytest -q -p no:cacheprovider --timeout 900 \
		tests/engine tests/models/test_contract.py \
		-k 'blend or not (test_contract or test_builds or test_clock)'

# Runs the tests on the lowest version of each dependency that pyproject.toml allows.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install -qq --editable '.[dev]' \
		$$(sed -n '/^dependencies/,/^]/s/ *"\([^>]*\)>=\([^,"]*\).*/\1==\2/p' pyproject.toml) \
		$$(sed -n '/^research/{s/[^"]*"\([^"]*\)"]*/\1 /g;s/>=/==/gp}' pyproject.toml)
	.venv-oldest/bin/python -m pytest -n 2 --dist worksteal -W ignore::DeprecationWarning $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Pins the newest versions that pyproject.toml allows.
constraints:
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && \
	$(PYTHON) -m venv "$$folder" && "$$folder/bin/pip" install -qq '.[dev,bench]' && \
	"$$folder/bin/pip" list --format freeze \
		--exclude driftrec --exclude pip --exclude setuptools > constraints.txt

clean:
	rm -rf $(VENV) .venv-oldest .hypothesis .*_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || { \
		echo "driftrec needs Python 3.11 to 3.14. Name one, as in: make demo PYTHON=python3.13"; exit 1; }
	@$(PYTHON) -c 'import platform as p, sys; sys.exit((p.system(), p.machine()) == ("Darwin", "x86_64"))' || { \
		echo "numba has no wheels for Intel Macs or for Rosetta. Use: docker compose up"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install -qq --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install -qq --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.run
