PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist=loadfile --no-loadscope-reorder

MINUTES ?= 0
EXTRAS ?= $(shell $(PYTHON) lte/cuda.py)
# PyTorch 2.10's usual wheel is for CUDA 12, and 2.14's for 13.
PEER ?= $(if $(findstring cuda13,$(EXTRAS)),torch,torch<2.11)

.PHONY: quick test test-slow lint accelerator install

quick: install
	$(BIN)/python -m lte.main --config=configs/addition.py:quick

test: install
	$(PYTEST) -m "not slow"

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Checks and times a GPU, and trains the paper's figures on it. For a TPU, add EXTRAS=tpu.
# PyTorch has an environment of its own, since its cuDNN package could overwrite JAX's.
accelerator: install
	$(BIN)/python lte/cuda.py "$(EXTRAS)" | xargs -r $(BIN)/python -m pip uninstall --quiet --yes
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	-$(if $(findstring cuda,$(EXTRAS)),$(PYTHON) -m venv .venv/peer && .venv/peer/bin/python -m pip install --quiet "$(PEER)",true)
	LTE_PEER_PYTHON=.venv/peer/bin/python $(BIN)/python -m experiments.accelerator --minutes=$(MINUTES)

install: .venv/.installed

.venv/.installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
