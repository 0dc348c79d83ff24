# Each target sets up what it needs. A fresh machine needs only Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check

.PHONY: demo test lint format constraints clean

demo: $(VENV)/.run
	$(BIN)/driftrec demo $(ARGS)

test: $(VENV)/.dev
	@sh .ci/system-packages
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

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
	rm -rf $(VENV) .hypothesis .*_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install -qq --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) install -qq --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.run
