PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel benchmark

demo: .venv/has-core
	$(BIN)/hushrec demo
	@echo "To get the hushrec command, run: . $(BIN)/activate"

test: .venv/has-dev
	$(BIN)/pytest

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel:
	PYTHON=$(PYTHON) .ci/check-wheel

benchmark: .venv/has-peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/ranking.py
	$(BIN)/python benchmarks/service.py
	$(BIN)/python benchmarks/growth.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter core,$*),,[$*])"
	touch $@
