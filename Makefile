PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
OWN_PATH := $(PATH)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: sample test lint gate gpu-check schemas leaderboard

sample: .venv/base
	$(BIN)/toolkit eval --task numhg_reasoning --model flan-t5-small --split sample

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal --ignore tests/gpu

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: .venv/base
	bash .ci/gate

# With PYTHON=..., that interpreter is used as it is, and nothing is installed.
ifeq ($(origin PYTHON),file)
gpu-check: .venv/dev
	$(BIN)/python -m benchmarks.gpu_check $(OPTIONS)
else
gpu-check:
	@PATH="$(OWN_PATH)" $(PYTHON) -m benchmarks.gpu_check $(OPTIONS)
endif

schemas: .venv/base
	for kind in task group model metric; do $(BIN)/toolkit schema $$kind > docs/schemas/$$kind.json; done

# After a change to scoring or to the packaged submissions. TOOLKIT_DATA_DIR names data that is at hand.
leaderboard: .venv/base
	$(BIN)/toolkit leaderboard rescore

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/base
