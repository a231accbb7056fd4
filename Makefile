PYTHON ?= python3
BIN := .venv/bin

MINUTES ?= 0
EXTRAS ?= cuda13,benchmark

.PHONY: quick test lint accelerator install

quick: install
	$(BIN)/python -m lte.main --config=configs/addition.py:quick

test: install
	$(BIN)/python -m pytest -q -n 2 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Checks, times and trains on a GPU. For a TPU, add EXTRAS=tpu.
accelerator: install
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	$(BIN)/python -m experiments.accelerator --minutes=$(MINUTES)

install: .venv/.installed

.venv/.installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
