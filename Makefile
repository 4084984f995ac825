# Targets set up .venv as they need it. Only Python 3.11 or later and make are needed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable

.PHONY: demo test lint docs check-wheel check-gpu fuzz bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/pytest -q -n auto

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

.venv/cuda-installed: .venv/installed
	$(INSTALL) '.[dev,cuda]'
	touch $@
