PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n 2 --dist=loadfile --no-loadscope-reorder

MINUTES ?= 0
SLICE ?= 0
# CUDA 13 needs driver 580 or newer. PyTorch 2.10's usual wheel is for CUDA 12, and 2.14's for 13.
DRIVER = $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | head -1 | cut -d. -f1)
EXTRAS ?= $(shell [ "0$(DRIVER)" -ge 580 ] 2>/dev/null && echo cuda13 || echo cuda)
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

# Checks, times and trains on a GPU. For a TPU, add EXTRAS=tpu.
# PyTorch has an environment of its own, since its cuDNN package could overwrite JAX's.
accelerator: install
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	-$(if $(DRIVER),$(PYTHON) -m venv .venv/peer && .venv/peer/bin/python -m pip install --quiet "$(PEER)",true)
	LTE_PEER_PYTHON=.venv/peer/bin/python $(BIN)/python -m experiments.accelerator --minutes=$(MINUTES) --slice=$(SLICE)

install: .venv/.installed

.venv/.installed: setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
