# Targets set up .venv as they need it. Only Python 3.11 or later and make are needed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test test-frontends lint docs check-wheel check-gpu fuzz bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/pytest -q -n auto

test-frontends: .venv/frontends-installed
	$(BIN)/pytest -q -n auto tests/frontends

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate.py

check-wheel:
	PYTHON="$(PYTHON)" .ci/check-wheel

# PyTorch is large, so it is installed only once a GPU has passed the check.
check-gpu: .venv/cuda-installed
	$(BIN)/python -m benchmarks.gpu check
	$(BIN)/pip install --quiet --disable-pip-version-check torch
	$(BIN)/python -m benchmarks.gpu race

fuzz: .venv/installed
	$(BIN)/pyopt-fuzz --programs 20000 --jobs 2

bench: .venv/peers-installed
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m benchmarks

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]'
	touch $@

.venv/peers-installed: .venv/installed
	$(INSTALL) '.[dev,bench]'
	touch $@

# One release of PyTorch, so that pip takes its CPU build wherever pip's settings offer one.
.venv/frontends-installed: .venv/installed
	$(INSTALL) '.[dev,dev-frontends]' torch==2.13.0
	touch $@

.venv/cuda-installed: .venv/installed
	$(INSTALL) '.[dev,cuda]'
	touch $@
