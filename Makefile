PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint benchmark gpu

train: .venv/.installed
	$(BIN)/python train.py model=mlp features=lpcc transform=lda

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# These two read the corpora in $PHONETORCH_CORPORA.
benchmark: .venv/.installed-benchmarks
	$(BIN)/python -m benchmarks --out docs/speed.csv
	$(BIN)/python -m scripts.figures speed

gpu: .venv/.installed-benchmarks
	$(BIN)/python -c "import torch; print(torch.cuda.get_device_name())"
	$(BIN)/pytest
	$(BIN)/python -m benchmarks --device cuda --no-peers --out outputs/gpu.csv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@ .venv/.installed
