PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: sample test lint gate schemas

sample: .venv/base
	$(BIN)/toolkit eval --task numhg_reasoning --model flan-t5-small --split sample

test: .venv/dev
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: .venv/base
	bash .ci/gate

schemas: .venv/base
	for kind in task group model metric; do $(BIN)/toolkit schema $$kind > docs/schemas/$$kind.json; done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/base
