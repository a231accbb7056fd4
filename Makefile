PYTHON ?= python3
BIN := .venv/bin

.PHONY: quick test lint install

quick: install
	$(BIN)/python -m lte.main --config=configs/addition.py:quick

test: install
	$(BIN)/python -m pytest -q -n 2 --dist=loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/.installed

.venv/.installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
